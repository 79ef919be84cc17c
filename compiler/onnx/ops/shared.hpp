// What several families of operators have in common. Each reads the attributes of `n`, and applies them to the
// tensors that it is given.
#pragma once

#include "compiler/lower/quantization.hpp"
#include "compiler/onnx/call.hpp"

namespace gmill::onnx {

std::vector<Window> convolution_windows(const Call& n, Tensor x, Tensor weights);
Tensor convolve(const Call& n, Tensor x, Tensor weights, Tensor bias);
Tensor average_windows(const Call& n, Tensor x);
// One for each spatial axis of x, whose size `taps` gives.
std::vector<Window> read_windows(const Call& n, const Shape& spatial, const Shape& taps);
// With "alpha", and with either operand transposed. The 16-bit floats give float32.
Tensor general_product(const Call& n, Tensor a, Tensor b);
// float32, with scales for the rows of a or the columns of b.
Tensor quantized_matmul(Tensor a, const lower::Quantization& of_a, Tensor b, const lower::Quantization& of_b);

// An activation that an attribute names.
struct Activation {
  std::string name;  // In lower case.
  double alpha = 0, beta = 0;

  Tensor operator()(Tensor x) const;
};

// Removes the parameters that it takes from the fronts of the lists, which may be one and the same.
Activation take_activation(std::string name, std::vector<float>& alphas, std::vector<float>& betas);

}  // namespace gmill::onnx

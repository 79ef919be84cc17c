// Activations that an attribute names, as recurrent and fused operators do.
#pragma once

#include "compiler/onnx/call.hpp"

namespace gmill::onnx {

struct Activation {
  std::string name;  // In lower case.
  double alpha = 0, beta = 0;

  Tensor operator()(Tensor x) const;
};

// Removes the parameters that it takes from the fronts of the lists, which may be one and the same.
Activation take_activation(std::string name, std::vector<float>& alphas, std::vector<float>& betas);

}  // namespace gmill::onnx

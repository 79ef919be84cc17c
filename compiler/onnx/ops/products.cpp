// Matrix products.
#include "compiler/lower/products.hpp"

#include "compiler/lower/shaping.hpp"
#include "compiler/onnx/operators.hpp"
#include "compiler/onnx/ops/named_activations.hpp"

namespace gmill::onnx {
namespace {

// With "alpha", and with either operand transposed. The 16-bit floats give float32.
Tensor general_product(const Call& n, Tensor a, Tensor b) {
  const auto oriented = [&](Tensor x, const char* transposed, const char* batch_transposed) {
    if (x.rank() < 2) return x;
    if (n.flag(batch_transposed)) x = move_axis(x, 0, x.rank() - 2);
    return transposed_if(n.flag(transposed), x);
  };
  const Tensor product =
      matmul(oriented(widen(a), "transA", "transBatchA"), oriented(widen(b), "transB", "transBatchB"));
  return scaled(product, n.real("alpha", 1));
}

Tensor gemm(const Call& n) {
  expect_rank(n[1], 2, "the right operand");
  Tensor y = general_product(n, n[0], n[1]);
  if (const double beta = n.real("beta", 1); n.optional(2) && beta != 0) {
    n.builder().constraints().broadcasts_to(n[2].shape(), y.shape(), "the addend");
    y = y + scaled(widen(n[2]), beta);
  }
  return cast(y, n[0].dtype());
}

Tensor fused_gemm(const Call& n) {
  std::vector<float> parameters;
  for (const char* name : {"activation_alpha", "activation_beta"}) {
    if (n.has(name)) parameters.push_back(static_cast<float>(n.real(name)));
  }
  return take_activation(n.text("activation"), parameters, parameters)(gemm(n));
}

Tensor grouped_matmul(const Call& n) {
  expect_rank(n[0], 2, "the input");
  expect_rank(n[1], 3, "the weights");
  expect_rank(n[2], 2, "the indices");
  const Tensor y = squeeze(general_product(n, unsqueeze(n[0], {1, 2}), gather(n[1], n[2], 0)), {2});
  return cast(n.optional(3) ? y + widen(gather(n[3], n[2], 0)) : y, n[0].dtype());
}

constexpr Operator table[] = {
    {"Det", [](const Call& n) { return determinant(n[0]); }},
    {"Einsum", [](const Call& n) { return einsum(n.text("equation"), n.tensors()); }},
    {"Gemm", gemm},
    {"GroupedMatMul", grouped_matmul},
    {"MatMul", [](const Call& n) { return matmul(n[0], n[1]); }},
    {"com.microsoft.FusedGemm", fused_gemm},
    {"com.microsoft.FusedMatMul", [](const Call& n) { return cast(general_product(n, n[0], n[1]), n[0].dtype()); }},
};

}  // namespace

Operators product_operators() { return table; }

}  // namespace gmill::onnx

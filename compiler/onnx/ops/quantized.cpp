// Quantised operators, in terms of the arithmetic that defines them.
#include <cmath>

#include "compiler/lower/products.hpp"
#include "compiler/lower/quantization.hpp"
#include "compiler/lower/shaping.hpp"
#include "compiler/onnx/operators.hpp"
#include "compiler/onnx/ops/shared.hpp"

namespace gmill::onnx {
namespace {

Quantization read_quantization(const Call& n) {
  const bool per_tensor = element_count(n[1].shape()) == 1;
  return {n[1], n.optional(2), per_tensor ? 0 : n.axis(1), n.integer("block_size", 0)};
}

Values quantize_linear(const Call& n) {
  ElementInfo element = info(n.integer("output_dtype", 0) != 0 ? n.element("output_dtype") : ElementType::UInt8);
  if (n.optional(2)) element = {"", n[2].dtype(), n.value(2).narrow_bits};
  if (!element.dtype || !is_integer(*element.dtype)) fail(GMILL_UNSUPPORTED, "it can only quantise to integers");
  const Tensor x = cast(n[0], n.dtype("precision", is_float(n[1].dtype()) ? n[1].dtype() : DType::F32));
  Value codes = quantize(x, read_quantization(n), *element.dtype);
  codes.narrow_bits = element.narrow_bits;
  if (element.narrow_bits > 0) {
    const double count = std::exp2(element.narrow_bits), lowest = element.dtype == DType::I8 ? -count / 2 : 0;
    codes.tensor = clamp(codes.tensor, lowest, lowest + count - 1);
  }
  return {codes};
}

Tensor dequantize_linear(const Call& n) {
  return dequantize(n[0], read_quantization(n), n.dtype("output_dtype", n[1].dtype()));
}

Values dynamic_quantize_linear(const Call& n) {
  const Quantization fitted = fit_quantization(n[0]);
  return {quantize(n[0], fitted, DType::U8), fitted.scale, fitted.zero_point};
}

constexpr Operator table[] = {
    {"DequantizeLinear", dequantize_linear},
    {"DynamicQuantizeLinear", dynamic_quantize_linear},
    {"QuantizeLinear", quantize_linear},
};

}  // namespace

Operators quantized_operators() { return table; }

}  // namespace gmill::onnx

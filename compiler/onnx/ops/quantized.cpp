// Quantised operators, in terms of the arithmetic that defines them.
#include <cmath>

#include "compiler/lower/integer_products.hpp"
#include "compiler/lower/norms.hpp"
#include "compiler/lower/quantization.hpp"
#include "compiler/lower/reductions.hpp"
#include "compiler/lower/shaping.hpp"
#include "compiler/onnx/operators.hpp"
#include "compiler/onnx/ops/quantized.hpp"
#include "compiler/onnx/ops/windows.hpp"

namespace gmill::onnx {
namespace {

Quantization read_quantization(const Call& n) {
  const bool per_tensor = element_count(n[1].shape()) == 1;
  return {n[1], n.optional(2), per_tensor ? 0 : n.axis(1), n.integer("block_size", 0)};
}

// Inputs come in threes: codes, a scale and an optional zero point.
Tensor real_input(const Call& n, size_t first) {
  return dequantize(n[first], {n[first + 1], n.optional(first + 2)}, DType::F32);
}

// By the scale at input `first` and the zero point after it, or else to the type of `like`.
Tensor to_codes(const Call& n, Tensor y, size_t first, Tensor like) {
  const Tensor zero = n.optional(first + 1);
  return quantize(y, {n[first], zero}, (zero ? zero : like).dtype());
}

// The same for int32 sums, whose unit is `scale`.
Tensor requantize(const Call& n, Tensor sums, Tensor scale, size_t first) {
  const Tensor zero = reshape(n[first + 1], {}), factor = scale / reshape(cast(n[first], DType::F32), {});
  return cast(round(cast(sums, DType::F32) * factor) + cast(zero, DType::F32), zero.dtype());
}

// A scale or zero point: a scalar, a vector that is laid along `axis`, or a tensor that broadcasts as it is.
Tensor laid(Tensor parameter, int axis, int rank) {
  if (!parameter) return parameter;
  if (is_float(parameter.dtype())) parameter = cast(parameter, DType::F32);
  if (element_count(parameter.shape()) == 1) return reshape(parameter, {});
  return parameter.rank() == 1 ? along(parameter, axis, rank) : parameter;
}

Tensor by_row(Tensor parameter) { return laid(parameter, 0, 2); }
Tensor by_column(Tensor parameter) { return laid(parameter, 0, 1); }

Tensor matmul_sums(Tensor a, Tensor a_zero, Tensor b, Tensor b_zero) {
  return integer_matmul({a, by_row(a_zero)}, {b, by_column(b_zero)});
}

Tensor conv_sums(const Call& n, Tensor x, Tensor x_zero, Tensor weights, Tensor weight_zero) {
  return integer_conv({x, laid(x_zero, 1, x.rank())}, {weights, laid(weight_zero, 0, weights.rank())},
                      convolution_windows(n, x, weights), n.positive("group", 1));
}

// For operators that may have their channels last.
Tensor channels_first(const Call& n, Tensor x) {
  return n.flag("channels_last") ? move_axis(x, resolve_axis(-1, x.rank()), resolve_axis(1, x.rank())) : x;
}
Tensor channels_back(const Call& n, Tensor x) { return n.flag("channels_last") ? move_axis(x, 1, x.rank() - 1) : x; }

Tensor linear_conv(const Call& n) {
  const int rank = n[0].rank();
  Tensor sums = conv_sums(n, channels_first(n, n[0]), n[2], n[3], n[5]);
  if (n.optional(8)) sums = sums + along(n[8], 1, rank);
  return channels_back(n, requantize(n, sums, laid(n[1], 1, rank) * laid(n[4], 1, rank), 6));
}

Tensor linear_matmul(const Call& n) {
  return requantize(n, matmul_sums(n[0], n[2], n[3], n[5]), by_row(n[1]) * by_column(n[4]), 6);
}

Tensor linear_gemm(const Call& n) {
  const auto oriented = [&](Tensor x, const char* flag) {
    expect_rank(x, 2, "each matrix");
    return n.flag(flag) ? swap_axes(x, 0, 1) : x;
  };
  Tensor sums = matmul_sums(oriented(n[0], "transA"), n[2], oriented(n[3], "transB"), n[5]);
  if (n.optional(6)) sums = sums + n[6];
  const Tensor scale = scaled(by_row(n[1]), n.real("alpha", 1)) * by_column(n[4]);
  return n.optional(7) ? requantize(n, sums, scale, 7) : cast(sums, DType::F32) * scale;
}

Tensor plus_optional(Tensor y, Tensor bias) { return bias ? y + cast(bias, y.dtype()) : y; }

Tensor integer_matmul_to_float(const Call& n) {
  return cast(plus_optional(quantized_matmul(n[0], {n[2], n.optional(4)}, n[1], {n[3], n.optional(5)}), n.optional(6)),
              n[2].dtype());
}

Tensor dynamic_matmul(const Call& n) {
  const Quantization fitted = fit_quantization(n[0]);
  return plus_optional(quantized_matmul(quantize(n[0], fitted, DType::U8), fitted, n[1], {n[2], n.optional(3)}),
                       n.optional(4));
}

template <Opcode opcode>
Tensor linear_binary(const Call& n) {
  return to_codes(n, map(opcode, {real_input(n, 0), real_input(n, 3)}), 6, n[0]);
}

template <Tensor (*function)(const Call&, Tensor)>
Tensor linear_unary(const Call& n) {
  return to_codes(n, channels_back(n, function(n, channels_first(n, real_input(n, 0)))), 3, n[0]);
}

Tensor sigmoid(const Call& /*n*/, Tensor x) { return map(Opcode::Sigmoid, {x}); }
Tensor leaky_relu(const Call& n, Tensor x) { return map(Opcode::PRelu, {x, n.real("alpha", 0.01)}); }
Tensor global_average(const Call& /*n*/, Tensor x) { return mean(x, axis_range(2, x.rank())); }

Tensor versioned_softmax(const Call& n, Tensor x) {
  const int axis = n.axis(-1);
  return softmax(x, axis_range(axis, n.integer("opset") < 13 ? x.rank() : axis + 1));
}

Tensor linear_concat(const Call& n) {
  Tensors parts;
  for (size_t first = 2; first < n.values().size(); first += 3)
    parts.push_back(to_codes(n, real_input(n, first), 0, n[first]));
  return concat(parts, resolve_axis(n.integer("axis"), n[2].rank()));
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
    {"ConvInteger", [](const Call& n) { return conv_sums(n, n[0], n.optional(2), n[1], n.optional(3)); }},
    {"DequantizeLinear", dequantize_linear},
    {"DynamicQuantizeLinear", dynamic_quantize_linear},
    {"MatMulInteger", [](const Call& n) { return matmul_sums(n[0], n.optional(2), n[1], n.optional(3)); }},
    {"QLinearConv", linear_conv},
    {"QLinearMatMul", linear_matmul},
    {"QuantizeLinear", quantize_linear},
    {"com.microsoft.DequantizeLinear", dequantize_linear},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_matmul},
    {"com.microsoft.MatMulIntegerToFloat", integer_matmul_to_float},
    {"com.microsoft.QGemm", linear_gemm},
    {"com.microsoft.QLinearAdd", linear_binary<Opcode::Add>},
    {"com.microsoft.QLinearAveragePool", linear_unary<average_windows>},
    {"com.microsoft.QLinearConcat", linear_concat},
    {"com.microsoft.QLinearConv", linear_conv},
    {"com.microsoft.QLinearGlobalAveragePool", linear_unary<global_average>},
    {"com.microsoft.QLinearLeakyRelu", linear_unary<leaky_relu>},
    {"com.microsoft.QLinearMul", linear_binary<Opcode::Mul>},
    {"com.microsoft.QLinearSigmoid", linear_unary<sigmoid>},
    {"com.microsoft.QLinearSoftmax", linear_unary<versioned_softmax>},
    {"com.microsoft.QLinearWhere",
     [](const Call& n) { return to_codes(n, where(n[0], real_input(n, 1), real_input(n, 4)), 7, n[1]); }},
    {"com.microsoft.QuantizeLinear", quantize_linear},
};

}  // namespace

Tensor quantized_matmul(Tensor a, const Quantization& of_a, Tensor b, const Quantization& of_b) {
  return cast(matmul_sums(a, of_a.zero_point, b, of_b.zero_point), DType::F32) *
         (by_row(of_a.scale) * by_column(of_b.scale));
}

Operators quantized_operators() { return table; }

}  // namespace gmill::onnx

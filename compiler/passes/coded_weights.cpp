#include "compiler/passes/coded_weights.hpp"

#include <algorithm>
#include <bit>

#include "compiler/builder/constants.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/passes/codes.hpp"
#include "compiler/passes/compressed_tables.hpp"
#include "compiler/passes/pattern.hpp"
#include "kernels/kernels.hpp"
#include "kernels/panels.hpp"
#include "runtime/ops/attention.hpp"
#include "runtime/ops/coded.hpp"
#include "runtime/ops/conv.hpp"
#include "runtime/ops/gather.hpp"
#include "runtime/ops/matmul.hpp"
#include "runtime/steps/weight_matrix.hpp"

namespace gmill {
namespace {

// Smaller matrices stay in cache as they are, and are not worth decoding in every call.
constexpr int64_t min_coded_count = 1 << 14;
// With less depth or fewer columns, rounding and scaling cost what 16-bit arithmetic saves.
constexpr int64_t min_half_size = 32;

class CodedMatrix {
 public:
  CodedMatrix(const Coding& coding, int64_t depth, int64_t columns)
      : coding_(coding),
        columns_(columns),
        blocks_(ceil_div(depth, coding.block)),
        words_(ceil_div(columns, panel_width) * blocks_ * coding.block_lines() * panel_width) {}

  const Coding& coding() const { return coding_; }

  int32_t* block_at(int64_t row, int64_t column) {
    return &words_[(column / panel_width * blocks_ + row / coding_.block) * coding_.block_lines() * panel_width];
  }
  // Line 0 of the row's block has the scales, and line 1 the zero points.
  void put_header(int64_t row, int64_t line, auto&& value_at) {
    put(row, line, 0, [&](int64_t column) { return std::bit_cast<std::uint32_t>(float{value_at(column)}); });
  }
  void put_codes(int64_t row, auto&& bits_at) {
    const int64_t bit = row % coding_.block * coding_.bits();
    put(row, coding_.header_lines() + bit / 32, bit % 32, bits_at);
  }

  Tensor constant(Builder& builder) const {
    return builder.constant(DType::I32, {ceil_div(columns_, panel_width), blocks_, coding_.block_lines(), panel_width},
                            words_.data());
  }

 private:
  void put(int64_t row, int64_t line, int64_t shift, auto&& bits_at) {
    int32_t* const start = block_at(row, 0) + line * panel_width;
    const int64_t panel_words = blocks_ * coding_.block_lines() * panel_width;
    for (int64_t column = 0; column < columns_; ++column) {
      start[column / panel_width * panel_words + column % panel_width] |=
          static_cast<int32_t>(std::uint32_t{bits_at(column)} << shift);
    }
  }

  Coding coding_;
  int64_t columns_, blocks_;
  std::vector<int32_t> words_;
};

bool is_finite(float x) { return std::isfinite(x); }

// Whole weights count or select, and a model may rely on that being exact.
bool is_whole(std::span<const float> weights) {
  return std::ranges::all_of(weights, [](float x) { return x == std::trunc(x); });
}

// Integer codes are stored from the lowest that occurs.
std::optional<CodedMatrix> as_stored(const Dequantized& weights) {
  const int64_t depth = weights.codes.size(0).value(), columns = weights.codes.size(1).value();
  const int64_t block = block_length(weights);
  if (depth * columns < min_coded_count || (block < depth && block % 16 != 0)) return {};

  const Elements codes(weights.codes), zeros(weights.zero), scales(weights.scale);
  Coding coding{.code = weights.codes.dtype() == DType::F16 ? Code::Float16 : Code::BFloat16,
                .block = round_up(block, 8)};
  float lowest = 0;
  std::shared_ptr<const Weight> halves;
  if (is_byte(weights.codes)) {
    if (!std::ranges::all_of(zeros.all(), is_whole_byte)) return {};
    const auto range = std::ranges::minmax(codes.all());
    lowest = range.min;
    coding.code = range.max - lowest < 16 ? Code::UInt4 : Code::UInt8;
  } else {
    if (!std::ranges::all_of(codes.all(), is_finite)) return {};
    halves = weights.codes.builder().evaluate(weights.codes);
  }
  coding.zero_point = zeros[0] - lowest;
  coding.has_zero_points = std::ranges::adjacent_find(zeros.all(), std::not_equal_to()) != zeros.all().end();

  CodedMatrix matrix(coding, depth, columns);
  for (int64_t row = 0, at = 0; row < depth; ++row, at += columns) {
    matrix.put_codes(row, [&](int64_t j) {
      return halves ? halves->elements<std::uint16_t>()[at + j] : static_cast<std::uint16_t>(codes[at + j] - lowest);
    });
    if (row % coding.block > 0) continue;
    matrix.put_header(row, 0, [&](int64_t j) { return scales[at + j]; });
    if (coding.has_zero_points) matrix.put_header(row, 1, [&](int64_t j) { return zeros[at + j] - lowest; });
  }
  return matrix;
}

std::optional<CodedMatrix> as_half(Tensor weights) {
  const int64_t depth = weights.size(0).value(), columns = weights.size(1).value();
  if (std::min(depth, columns) < min_half_size) return {};
  const Elements elements(weights);
  const std::span<const float> all = elements.all();
  if (!std::ranges::all_of(all, is_finite) || is_whole(all)) return {};

  CodedMatrix matrix(Coding::half(depth), depth, columns);
  WeightMatrix(depth, columns, matrix.coding())
      .encode(kernels::baseline_kernels(), all.data(), columns, panel_width,
              reinterpret_cast<float*>(matrix.block_at(0, 0)));
  return matrix;
}

// Nothing unless each panel has at most 16 different weights.
std::optional<CodedMatrix> as_palettized(Tensor weights, int64_t bytes) {
  const int64_t depth = weights.size(0).value(), columns = weights.size(1).value(), count = depth * columns;
  // It is for weights of about 4 bits. Fewer would grow, and more would not fit.
  if (count < min_coded_count || 8 * bytes < 4 * count || 8 * bytes > 5 * count || columns % panel_width != 0)
    return {};
  const std::shared_ptr<const Weight> stored = weights.builder().evaluate(weights);
  const std::span<const std::uint32_t> all = stored->elements<std::uint32_t>();
  CodedMatrix matrix({.code = Code::Palette4, .block = round_up(depth, 8)}, depth, columns);
  std::vector<std::uint32_t> palettes(columns);
  std::vector<int64_t> used(columns / panel_width);
  bool fits = true;
  for (int64_t row = 0; row < depth && fits; ++row) {
    matrix.put_codes(row, [&](int64_t j) {
      std::uint32_t* const palette = &palettes[j / panel_width * panel_width];
      const std::uint32_t weight = all[row * columns + j];
      int64_t& size = used[j / panel_width];
      const int64_t code = std::find(palette, palette + size, weight) - palette;
      fits = fits && code < panel_width;
      if (fits && code == size) palette[size++] = weight;
      return static_cast<std::uint16_t>(code);
    });
  }
  matrix.put_header(0, 0, [&](int64_t j) { return std::bit_cast<float>(palettes[j]); });
  return fits ? std::optional(std::move(matrix)) : std::nullopt;
}

// Weights of a byte or less stay that small at any precision.
std::optional<CodedMatrix> coded(Tensor weights, bool is_half) {
  const std::optional<Dequantized> stored = dequantized(weights);
  std::optional<CodedMatrix> matrix;
  if (stored && (!is_half || is_byte(stored->codes))) matrix = as_stored(*stored);
  if (matrix) return matrix;
  if (const std::optional<int64_t> bytes = compressed_size(weights)) return as_palettized(weights, *bytes);
  return is_half ? as_half(weights) : std::nullopt;
}

// A large table of float32 is kept as float16, if that loses no row's precision.
Tensor half_lookup(const Op& op, const Tensors& inputs) {
  const Tensor table = inputs[0];
  if (table.dtype() != DType::F32 || !is_constant(table) || element_count(table.shape()).value() < 64 * min_coded_count)
    return {};
  const Elements elements(table);
  const int64_t width = table.size(-1).value();
  for (int64_t at = 0; at < std::ssize(elements.all()); at += width) {
    float largest = 0;
    for (const float x : elements.all().subspan(at, width)) largest = std::max(largest, std::abs(x));
    if (largest > 65504 || (largest > 0 && largest < 0x1p-12F)) return {};
  }
  return is_whole(elements.all()) ? Tensor() : cast(emit(op, {cast(table, DType::F16), inputs[1]}), DType::F32);
}

}  // namespace

Tensor with_coded_weights(const Op& op, const Tensors& inputs, bool is_half) {
  if (const auto* lookup = op.as<Gather>(); lookup && is_constant(inputs[0]) && !is_constant(inputs[1])) {
    if (compressed_size(inputs[0])) return lookup->axis == 0 ? compressed_rows(inputs[0], inputs[1]) : Tensor();
    return is_half ? half_lookup(op, inputs) : Tensor();
  }
  if (const auto* attention = op.as<Attention>(); attention && is_half) {
    Attention rounded = *attention;
    rounded.half = true;
    return emit(rounded, inputs);
  }
  const auto* product = op.as<MatMul>();
  const auto* conv = op.as<Conv>();
  if (!(product || conv) || !is_constant(inputs[1]) || is_constant(inputs[0])) return {};
  if (product ? inputs[1].rank() != 2 : conv->depthwise) return {};
  const int64_t groups = conv ? inputs[1].size(0).value() : 1, depth = inputs[1].size(-2).value();
  const int64_t outputs = inputs[1].size(-1).value(), columns = groups * outputs;
  if (conv && (outputs <= panel_width || (groups > 1 && outputs % panel_width != 0))) return {};
  int64_t channels = depth;
  for (size_t i = 0; conv && i < conv->windows.size(); ++i) channels /= conv->windows[i].size;
  // Rows are rounded in vectors, along the elements that are adjacent. Long filters on a mono or stereo signal are left
  // alone: they make a spectrum, whose faint parts matter.
  const bool joins_taps =
      conv && groups == 1 && channels > 2 && conv->windows.back().dilation == 1 && depth >= 4 * min_half_size;
  const bool fills_vectors = channels * (joins_taps ? conv->windows.back().size : 1) >= panel_width;

  const Tensor side_by_side = reshape(groups > 1 ? permute(inputs[1], {1, 0, 2}) : inputs[1], {depth, columns});
  const std::optional<CodedMatrix> matrix = coded(side_by_side, is_half && fills_vectors);
  // A coded filter may be run by Winograd's method, which rounds.
  if (!matrix || (conv && is_whole(Elements(inputs[1]).all()))) return {};
  Tensors operands = inputs;
  operands[1] = matrix->constant(inputs[0].builder());
  return product
             ? emit(CodedMatMul{columns, matrix->coding(), product->epilogue}, operands)
             : emit(CodedConv{conv->windows, groups, channels, columns, matrix->coding(), conv->epilogue}, operands);
}

}  // namespace gmill

#include "runtime/ops/attention.hpp"

#include <limits>

#include "runtime/ir/size_limit.hpp"
#include "runtime/ops/map.hpp"
#include "runtime/steps/nest.hpp"
#include "runtime/steps/pack.hpp"
#include "runtime/steps/weight_matrix.hpp"

namespace gmill {
namespace {

enum Operands : std::uint8_t { Q, K, V, Mask, Y, OperandCount };

// The keys or the values of one head, as the weights of a product.
class HeadMatrix {
 public:
  HeadMatrix(const kernels::Kernels& kernels, const WeightMatrix& matrix, float* room)
      : kernels_(kernels),
        matrix_(matrix),
        packed_(room),
        stored_(room + (matrix.is_half() ? matrix.panels().size : 0)) {}

  float* end() const { return stored_ + matrix_.size(); }

  // Does nothing if it holds them already.
  void take(const kernels::Matrix<const float>& from, int64_t block_rows) {
    if (std::exchange(source_, from.data) == from.data) return;
    const Panels& panels = matrix_.panels();
    pack_panels(kernels_, panels, matrix_.depth(), matrix_.columns(), from, packed_);
    if (matrix_.is_half()) return matrix_.encode(kernels_, packed_, panels.width, panels.stride, stored_);
    matrix_.choose_pairs(matrix_.gains_by_pairs(block_rows) ? matrix_.typical_for_pairs(kernels_, packed_) : 0,
                         block_rows);
  }

  void multiply(kernels::Gemm gemm, std::byte* scratch) const {
    gemm.prefetch = is_streamed(matrix_);
    matrix_.multiply(kernels_, gemm, stored_, 0, scratch);
  }

 private:
  const kernels::Kernels& kernels_;
  WeightMatrix matrix_;
  const float* source_ = nullptr;
  float *packed_, *stored_;
};

// Scores are held for one block of queries at a time, and so never leave the cache.
class AttentionStep final : public Step {
 public:
  AttentionStep(const Attention& op, StepSetup& setup)
      : kernels_(setup.kernels()),
        softmax_{.scale = op.scale, .zero_masked_lines = op.zero_masked_rows},
        has_mask_(setup.inputs().size() > Mask),
        is_half_(op.half),
        offset_slot_(op.causal ? setup.slot(op.causal_offset) : -1),
        nest_(setup.outputs()[0].rank()) {}

  Work resize(const Sizes& sizes) override {
    const Operand& y = sizes.outputs[0];
    const auto operand = [&](int i) -> const Operand& { return i < std::ssize(sizes.inputs) ? sizes.inputs[i] : y; };
    const auto strides = [&](int back) {
      Nest<OperandCount>::Offsets all{};
      for (int i = 0; i < OperandCount; ++i) all[i] = operand(i).stride_from_end(back);
      return all;
    };
    for (int i = 0; i < OperandCount; ++i) addresses_[i] = operand(i).address;
    row_strides_ = strides(2);
    column_strides_ = strides(1);
    depth_ = operand(Q).size_from_end(1);
    keys_ = operand(K).size_from_end(2);
    width_ = y.size_from_end(1);
    const int64_t queries = y.size_from_end(2);
    offset_ = offset_slot_ < 0 ? keys_ : std::clamp(sizes.slots[offset_slot_], -queries, keys_);
    // Packing costs as much as a few queries do, so a decoder's single one reads the keys and values where they are.
    const bool has_few_queries = queries <= 4;
    packs_keys_ = !has_few_queries || column_strides_[K] != 1 || column_strides_[Q] != 1;
    packs_values_ = !has_few_queries || column_strides_[V] != 1 || width_ % panel_width != 0;
    const auto matrix = [&](int64_t depth, int64_t columns) {
      const bool is_rounded = is_half_ && std::min({queries, depth, columns}) >= least_half_size;
      return WeightMatrix(depth, columns, is_rounded ? std::optional(Coding::half(depth)) : std::nullopt);
    };
    key_matrix_ = column_strides_[Q] == 1 ? matrix(depth_, keys_) : WeightMatrix(depth_, keys_);
    value_matrix_ = matrix(keys_, width_);

    nest_.clear();
    for (int back = y.rank; back > 2; --back) nest_.add({y.size_from_end(back), strides(back)});
    nest_.rows = {queries, row_strides_};
    nest_.rows.strides[K] = nest_.rows.strides[V] = 0;
    pitch_ = round_up(keys_, panel_width) + panel_width;
    const int64_t most_scores = std::max(cached_scores, least_queries * pitch_);
    height_ = std::min(queries, most_scores / pitch_ / least_queries * least_queries);
    const int64_t panels = (depth_ + 1) * pitch_ + (keys_ + 1) * (round_up(width_, panel_width) + panel_width);
    const int64_t floats =
        (is_half_ ? 2 : 1) * panels + (queries > most_scores / pitch_ ? most_scores : queries * pitch_);
    const int64_t scaled = is_half_ || kernels_.gains_by_pairs ? kernels::ScaledGemm::scratch_bytes(queries) : 0;
    const int64_t flops = flops_of(nest_.count() * queries, keys_ * (depth_ + width_));
    return {nest_.cut(height_, 1), floats * static_cast<int64_t>(sizeof(float)) + scaled, flops};
  }

  void run(const Frame& frame, int64_t first, int64_t last, std::byte* scratch) const override {
    HeadMatrix keys(kernels_, key_matrix_, reinterpret_cast<float*>(scratch)),
        values(kernels_, value_matrix_, keys.end());
    float* const scores = values.end();
    scratch = reinterpret_cast<std::byte*>(scores + height_ * pitch_);
    nest_.for_tiles(first, last, [&](const auto& tile) {
      const auto start = [&](int i) { return frame.at<float>(addresses_[i]) + tile.offsets[i]; };
      if (packs_keys_)
        keys.take({start(K), column_strides_[K], row_strides_[K]}, column_strides_[Q] == 1 ? height_ : 0);
      if (packs_values_) values.take({start(V), row_strides_[V], column_strides_[V]}, height_);
      const auto seen_by = [&](int64_t row) { return std::clamp<int64_t>(tile.row + row + offset_ + 1, 0, keys_); };
      const int64_t seen = std::min(keys_, std::max<int64_t>(seen_by(tile.rows - 1), 1));

      if (packs_keys_) {
        keys.multiply({.rows = tile.rows,
                       .columns = seen,
                       .depth = depth_,
                       .a = start(Q),
                       .a_row = row_strides_[Q],
                       .a_step = column_strides_[Q],
                       .c = scores,
                       .c_row = pitch_},
                      scratch);
      }
      for (int64_t row = 0; !packs_keys_ && row < tile.rows; ++row) {
        kernels_.gemm({.rows = seen,
                       .columns = 1,
                       .depth = depth_,
                       .a = start(K),
                       .a_row = row_strides_[K],
                       .b = start(Q) + row * row_strides_[Q],
                       .b_step = 1,
                       .c = scores + row * pitch_,
                       .c_row = 1});
      }

      kernels::SoftmaxOptions softmax = softmax_;
      if (has_mask_) softmax.mask = {start(Mask), row_strides_[Mask], column_strides_[Mask]};
      if (offset_slot_ < 0) {
        kernels_.softmax({tile.rows, seen, {scores, pitch_, 1}, {scores, pitch_, 1}}, softmax);
      } else {
        for (int64_t row = 0; row < tile.rows; ++row)
          causal_softmax(scores + row * pitch_, seen_by(row), seen, softmax);
      }

      kernels::Gemm gemm{.rows = tile.rows,
                         .columns = width_,
                         .depth = seen,
                         .a = scores,
                         .a_row = pitch_,
                         .b = start(V),
                         .b_step = row_strides_[V],
                         .b_panel = panel_width,
                         .c = start(Y),
                         .c_row = row_strides_[Y]};
      packs_values_ ? values.multiply(gemm, scratch) : kernels_.gemm(gemm);
    });
  }

  const char* kernel() const override { return "attention"; }

 private:
  static constexpr int64_t cached_scores = 16 * 1024, least_queries = 48, least_half_size = 32;

  // Moves the mask on to the next row.
  void causal_softmax(float* row, int64_t visible, int64_t length, kernels::SoftmaxOptions& options) const {
    kernels_.softmax({1, visible, {row, 0, 1}, {row, 0, 1}}, options);
    const bool is_undefined = visible == 0 && !options.zero_masked_lines;
    std::fill(row + visible, row + length, is_undefined ? std::numeric_limits<float>::quiet_NaN() : 0.F);
    options.mask.data += options.mask.row_stride;
  }

  const kernels::Kernels& kernels_;
  kernels::SoftmaxOptions softmax_;
  bool has_mask_, is_half_, packs_keys_ = true, packs_values_ = true;
  int offset_slot_;
  std::array<Address, OperandCount> addresses_;
  Nest<OperandCount>::Offsets row_strides_{}, column_strides_{};
  int64_t depth_ = 0, keys_ = 0, width_ = 0, offset_ = 0, pitch_ = 0, height_ = 0;
  WeightMatrix key_matrix_, value_matrix_;
  Nest<OperandCount> nest_;
};

Shape result_shape(Types inputs, Constraints& constraints) {
  Shape shape;
  for (const TensorType& input : inputs) {
    if (input.rank() > 2) shape = constraints.broadcast(shape, {input.shape.begin(), input.shape.end() - 2});
  }
  shape.push_back(inputs[Q].shape.end()[-2]);
  shape.push_back(inputs[V].shape.back());
  return shape;
}

}  // namespace

Results Attention::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 3, 4);
  expect_float32(name, inputs);
  for (const TensorType& input : inputs.first(3)) expect(input.rank() >= 2, name, " cannot take ", input);
  constraints.equal(inputs[K].shape.back(), inputs[Q].shape.back(), "the depth of the keys");
  const Dim keys = constraints.equal(inputs[V].shape.end()[-2], inputs[K].shape.end()[-2], "the number of values");
  const Shape shape = result_shape(inputs, constraints);
  if (inputs.size() > Mask) {
    Shape scores = shape;
    scores.back() = keys;
    constraints.broadcasts_to(inputs[Mask].shape, scores, "the mask");
  }
  return {{DType::F32, shape}};
}

AxisMap Attention::reads(Types inputs, int axis) const {
  Constraints unused = Constraints::unheeded();
  const Shape shape = result_shape(inputs, unused);
  const int back = static_cast<int>(shape.size()) - axis;
  AxisMap map;
  for (const TensorType& input : inputs) map.push_back(broadcast_read(input.shape, shape, axis));
  if (back == 1) {
    std::ranges::fill(map, AxisRead{AxisRead::Shared});
    map[V] = {AxisRead::Pointwise, inputs[V].rank() - 1};
  } else if (back == 2) {
    for (const int i : {K, V}) {
      const AxisRead when_causal = causal_offset == 0 ? AxisRead{AxisRead::Causal, inputs[i].rank() - 2} : AxisRead{};
      map[i] = causal ? when_causal : AxisRead{AxisRead::Shared};
    }
  }
  return map;
}

// Lying as the queries do, the heads are usually side by side again.
Arrangement Attention::arrange(Types inputs, std::span<const Layout> layouts) const {
  const int rank = std::ranges::max(inputs, {}, &TensorType::rank).rank();
  const Order order = inputs[Q].rank() == rank ? order_of(inputs[Q].shape, layouts[Q]) : row_major(rank);
  Arrangement arrangement{.result = moved_inside(order, {rank - 1}), .flexible = true};
  arrange_epilogue(arrangement, Mask, inputs, layouts);
  return arrangement;
}

std::unique_ptr<Step> Attention::make_step(StepSetup& setup) const {
  return std::make_unique<AttentionStep>(*this, setup);
}

}  // namespace gmill

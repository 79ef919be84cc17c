#include "runtime/ops/matmul.hpp"

#include <utility>

#include "runtime/ops/map.hpp"
#include "runtime/steps/pack.hpp"
#include "runtime/steps/product.hpp"

namespace gmill {
namespace {

class PackStep final : public Step {
 public:
  explicit PackStep(const StepSetup& setup) : kernels_(setup.kernels()), nest_(setup.inputs()[0].rank()) {}

  Work resize(const Sizes& sizes) override {
    const Operand &x = sizes.inputs[0], &y = sizes.outputs[0];
    x_ = x.address;
    y_ = y.address;
    nest_.clear();
    nest_.rows = {x.size_from_end(2), {0, x.stride_from_end(2)}};
    nest_.columns = {x.size_from_end(1), {0, x.stride_from_end(1)}};
    panels_ = Panels(nest_.rows.size, nest_.columns.size);
    for (int axis = 0; axis + 2 < x.rank; ++axis)
      nest_.add({x.shape[axis], {y.strides[axis] * panels_.size, x.strides[axis]}});
    return {nest_.cut(nest_.rows.size, even_block(nest_.columns.size, task_elements / nest_.rows.size, panel_width))};
  }

  void run(const Frame& frame, int64_t first, int64_t last, std::byte* /*scratch*/) const override {
    nest_.for_tiles(first, last, [&](const auto& tile) {
      pack_panels(kernels_, panels_, tile.rows, tile.columns,
                  {frame.at<float>(x_) + tile.offsets[1], nest_.rows.strides[1], nest_.columns.strides[1]},
                  frame.at<float>(y_) + tile.offsets[0] + panels_.offset(0, tile.column));
    });
  }

  const char* kernel() const override { return "pack"; }

 private:
  const kernels::Kernels& kernels_;
  Address x_, y_;
  Panels panels_;
  Nest<2> nest_;
};

class MatMulStep final : public ProductStep {
 public:
  MatMulStep(const Program& epilogue, const std::optional<Coding>& coding, const StepSetup& setup)
      : ProductStep(epilogue, setup), coding_(coding), is_dynamic_(setup.is_dynamic()), unsampled_(setup.weight(1)) {}

  Work resize(const Sizes& sizes) override {
    weights_ = {sizes.inputs[0].size_from_end(1), sizes.outputs[0].size_from_end(1), coding_};
    const ProductSize size = walk(sizes, coding_ ? max_rank : 2, weights_.panels().size);
    if (unsampled_) typical_ = weights_.typical_for_pairs(kernels_, std::exchange(unsampled_, nullptr));
    weights_.choose_pairs(a_step_ == 1 ? typical_ : 0, size.rows);
    const ProductTile tile = choose_tile(size, weights_, sizes.threads, kernels_);
    gemm_ = {.depth = depth_, .a_row = a_row(), .a_step = a_step_};
    const int64_t scratch = weights_.scratch(is_dynamic_ ? sizes.outputs[0].count() / size.columns : tile.rows,
                                             is_dynamic_ && typical_ > 0);
    return {nest_.cut(tile.rows, tile.columns), std::max(scratch, epilogue_.scratch()), flops(sizes)};
  }

  void run(const Frame& frame, int64_t first, int64_t last, std::byte* scratch) const override {
    kernels::Gemm gemm = gemm_;
    nest_.for_tiles(first, last, [&](const Tile& tile) {
      gemm.rows = tile.rows;
      gemm.columns = tile.columns;
      gemm.a = frame.at<float>(a_) + tile.offsets[Epilogue::a];
      gemm.prefetch = tile.row == 0 || is_streamed(weights_);
      epilogue_.around(gemm, frame, place(tile), scratch, [&] {
        weights_.multiply(kernels_, gemm, frame.at<float>(b_) + tile.offsets[Epilogue::b], tile.column, scratch);
      });
    });
  }

  const char* kernel() const override {
    if (!coding_) return weights_.is_scaled() ? "paired gemm" : "gemm";
    return coding_->code == Code::Int16 ? "half gemm" : "coded gemm";
  }

 private:
  std::optional<Coding> coding_;
  bool is_dynamic_;
  const Weight* unsampled_;
  float typical_ = 0;
  WeightMatrix weights_;
  kernels::Gemm gemm_;  // What all tiles share. Copying it is quicker than clearing one.
};

Shape leading_axes(const TensorType& matrices) { return {matrices.shape.begin(), matrices.shape.end() - 2}; }

Shape product_shape(Types inputs, Constraints& constraints) {
  Shape shape = constraints.broadcast(leading_axes(inputs[0]), leading_axes(inputs[1]));
  shape.push_back(inputs[0].shape.end()[-2]);
  shape.push_back(inputs[1].shape.back());
  return shape;
}

}  // namespace

Results Pack::infer(Types inputs, Constraints& /*constraints*/) const {
  expect_inputs(name, inputs, 1, 1);
  return {{inputs[0].dtype, inputs[0].shape, Storage::Panels}};
}

Arrangement Pack::arrange(Types /*inputs*/, std::span<const Layout> /*layouts*/) const { return {.flexible = true}; }

std::unique_ptr<Step> Pack::make_step(StepSetup& setup) const { return std::make_unique<PackStep>(setup); }

Results MatMul::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 2, SIZE_MAX);
  expect_float32(name, inputs.first(2));
  const TensorType &a = inputs[0], &b = inputs[1];
  expect(a.rank() >= 2 && b.rank() >= 2, "cannot multiply ", a, " by ", b);
  constraints.equal(a.shape.back(), b.shape.end()[-2], "the depth of the product");
  const Shape shape = product_shape(inputs, constraints);
  check_epilogue(epilogue, inputs.subspan(2), shape, constraints);
  return {{DType::F32, shape}};
}

AxisMap MatMul::reads(Types inputs, int axis) const {
  Constraints unused = Constraints::unheeded();
  const Shape shape = product_shape(inputs, unused);
  const int back = static_cast<int>(shape.size()) - axis;
  AxisMap map;
  for (const TensorType& input : inputs) map.push_back(broadcast_read(input.shape, shape, axis));
  if (back <= 2) {
    map[back - 1] = {AxisRead::Shared};
    map[2 - back] = {AxisRead::Pointwise, inputs[2 - back].rank() - back};
  }
  return map;
}

// Rows that lie as those of `a` do can be taken as one long run.
Arrangement MatMul::arrange(Types inputs, std::span<const Layout> layouts) const {
  const int rank = std::max(inputs[0].rank(), inputs[1].rank());
  const Order order = inputs[1].rank() == 2 ? order_of(inputs[0].shape, layouts[0]) : row_major(rank);
  Arrangement arrangement{.result = moved_inside(order, {rank - 1}), .flexible = true};
  arrange_epilogue(arrangement, 2, inputs, layouts);
  return arrangement;
}

std::unique_ptr<Step> MatMul::make_step(StepSetup& setup) const { return make_matmul_step(epilogue, {}, setup); }

std::unique_ptr<Step> make_matmul_step(const Program& epilogue, const std::optional<Coding>& coding, StepSetup& setup) {
  return std::make_unique<MatMulStep>(epilogue, coding, setup);
}

}  // namespace gmill

#include "runtime/ops/integer.hpp"

#include "kernels/panels.hpp"
#include "runtime/ops/map.hpp"
#include "runtime/ops/matmul.hpp"
#include "runtime/steps/product.hpp"
#include "runtime/steps/slide.hpp"
#include "runtime/steps/strips.hpp"

namespace gmill {
namespace {

constexpr int matrix_rank = 4;

// The operands of the MatMul that has the same shape rule and axis map.
std::vector<TensorType> as_plain(Types inputs, const Dim& columns) {
  std::vector<TensorType> plain(inputs.begin(), inputs.end());
  Shape& b = plain[1].shape;
  b.resize(b.size() - matrix_rank);
  b.insert(b.end(), {inputs[0].shape.back(), columns});
  plain[0].dtype = plain[1].dtype = DType::F32;
  return plain;
}

void check_operands(std::string_view op, Types inputs) {
  expect(inputs[0].dtype == DType::U8 && inputs[1].dtype == DType::I8 && inputs[0].rank() >= 2 &&
             inputs[1].rank() >= matrix_rank,
         op, " cannot take ", inputs[0], " and ", inputs[1]);
}

TensorType finished(const Program& epilogue, Types inputs, const Shape& shape, Constraints& constraints) {
  std::vector<DType> dtypes{DType::I32};
  for (const TensorType& extra : inputs.subspan(2)) {
    dtypes.push_back(extra.dtype);
    constraints.broadcasts_to(extra.shape, shape, "an operand of an epilogue");
  }
  return {result_type(epilogue, dtypes), shape};
}

Shape result_shape(const IntegerConv& op, Types inputs, Constraints& constraints) {
  Shape shape = windowed_shape(inputs[0], op.windows, constraints);
  shape[1] = Dim(op.groups) * op.outputs;
  return shape;
}

class IntegerMatMulStep final : public ProductStep {
 public:
  IntegerMatMulStep(const IntegerMatMul& op, const StepSetup& setup)
      : ProductStep(op.epilogue, setup, setup.outputs()[0].rank() - 1), is_small_(has_small_weights(setup)) {}

  Work resize(const Sizes& sizes) override {
    const ProductSize size = walk(sizes, 4);
    strips_ = Strips(depth_ / 4, size.columns);
    const ProductTile tile = strips_.share(size.count, size.rows, sizes.threads);
    return {nest_.cut(tile.rows, tile.columns), Strips::scratch + epilogue_.scratch(), flops(sizes)};
  }

  void run(const Frame& frame, int64_t first, int64_t last, std::byte* scratch) const override {
    static constexpr int64_t start = 0;
    kernels::IntegerGemm gemm{.a_row = a_row(), .a_offsets = &start, .run_words = depth_ / 4, .b_is_small = is_small_};
    nest_.for_tiles(first, last, [&](const Tile& tile) {
      gemm.rows = tile.rows;
      gemm.a = frame.at<std::uint8_t>(a_) + tile.offsets[Epilogue::a];
      gemm.prefetch = tile.row == 0 || strips_.streams();
      const auto* b = reinterpret_cast<const int32_t*>(frame.at(b_) + tile.offsets[Epilogue::b]);
      Strips::run(epilogue_, frame, place(tile), tile.rows, tile.columns, scratch,
                  [&](int64_t column, int64_t columns, int32_t* sums, int64_t pitch) {
                    gemm.b = b + (tile.column + column) * gemm.run_words;
                    gemm.columns = columns, gemm.c = sums, gemm.c_row = pitch;
                    kernels_.integer->gemm(gemm);
                  });
    });
  }

  const char* kernel() const override { return "integer gemm"; }

 private:
  bool is_small_;
  Strips strips_;
};

}  // namespace

Results IntegerMatMul::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 2, SIZE_MAX);
  check_operands(name, inputs);
  const Shape& b = inputs[1].shape;
  constraints.equal({b.end()[-4], b.end()[-3] * 4, b.end()[-2], b.back()},
                    {ceil_div(columns, panel_width), inputs[0].shape.back(), panel_width, 4}, "the packed operand");
  const Shape shape = MatMul{}.infer(as_plain(inputs.first(2), columns), constraints)[0].shape;
  return {finished(epilogue, inputs, shape, constraints)};
}

AxisMap IntegerMatMul::reads(Types inputs, int axis) const {
  const std::vector<TensorType> plain = as_plain(inputs, columns);
  // The columns are an attribute, so no part of them can be computed alone.
  if (axis + 1 == std::max(plain[0].rank(), plain[1].rank())) return AxisMap(inputs.size());
  return MatMul{}.reads(plain, axis);
}

Arrangement IntegerMatMul::arrange(Types inputs, std::span<const Layout> layouts) const {
  Arrangement arrangement = MatMul{}.arrange(as_plain(inputs, columns), layouts);
  arrangement.need_unit_stride(0, inputs[0].rank() - 1, inputs, layouts);
  arrangement.need_row_major(1, inputs, layouts);
  // Weights that are computed must keep all their strides.
  arrangement.flexible = false;
  return arrangement;
}

std::unique_ptr<Step> IntegerMatMul::make_step(StepSetup& setup) const {
  return std::make_unique<IntegerMatMulStep>(*this, setup);
}

int64_t IntegerConv::taps() const {
  int64_t count = 1;
  for (const Window& window : windows) count *= window.size;
  return count;
}

int64_t IntegerConv::taps_in_run() const {
  const Window& last = windows.back();
  if (depthwise) return taps() / last.size;
  return groups == 1 && last.dilation == 1 ? last.size : 1;
}

Results IntegerConv::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 3, SIZE_MAX);
  check_operands(name, inputs);
  expect(inputs[2].dtype == DType::U8 && inputs[2].rank() == 0, name, " cannot pad with ", inputs[2]);
  expect(std::min({groups, channels, outputs}) > 0 && (!depthwise || (groups == 1 && channels == 1)), name,
         " cannot have ", groups, " groups of ", channels, " channels and ", outputs, " outputs");
  const Shape shape = result_shape(*this, inputs, constraints);
  constraints.equal(inputs[0].shape[1], depthwise ? outputs : Dim(groups) * channels, "the number of input channels");
  const Dim words = ceil_div(Dim(taps_in_run()) * channels, 4) * runs();
  const Shape packed{groups, ceil_div(Dim(outputs), panel_width), words, panel_width, 4};
  expect(inputs[1].shape == packed, name, " needs weights of shape ", packed, ", not ", inputs[1].shape);
  return {finished(epilogue, inputs, shape, constraints)};
}

AxisMap IntegerConv::reads(Types inputs, int axis) const {
  if (axis == 1) return AxisMap(inputs.size());
  Constraints unused = Constraints::unheeded();
  const Shape shape = result_shape(*this, inputs, unused);
  AxisMap map{{AxisRead::Pointwise, axis}, {AxisRead::Shared}};
  if (axis >= 2 && windows[axis - 2] != Window{}) map[0] = {AxisRead::Windowed, axis, windows[axis - 2]};
  for (const TensorType& extra : inputs.subspan(2)) map.push_back(broadcast_read(extra.shape, shape, axis));
  return map;
}

Arrangement IntegerConv::arrange(Types inputs, std::span<const Layout> layouts) const {
  Arrangement arrangement{.result = with_inner(inputs[0].rank(), {1}), .flexible = true};
  // Patches overlap, so they would transpose much of the input twice.
  if (depthwise || groups * channels >= panel_width) arrangement.need_unit_stride(0, 1, inputs, layouts);
  arrangement.need_row_major(1, inputs, layouts);
  arrange_epilogue(arrangement, 2, inputs, layouts);
  return arrangement;
}

}  // namespace gmill

#include "runtime/ops/map.hpp"

#include "runtime/steps/elementwise.hpp"
#include "runtime/steps/nest.hpp"

namespace gmill {
namespace {

// Operand 0 is the result, and the inputs follow.
template <int Operands>
int64_t cut_into_tasks(Nest<Operands>& nest, const Sizes& sizes, int64_t least_columns) {
  using Axis = typename Nest<Operands>::Axis;
  const Operand& y = sizes.outputs[0];
  nest.clear();
  for (int axis = 0; axis < y.rank; ++axis) {
    Axis walked{y.shape[axis], {y.strides[axis]}};
    for (size_t i = 0; i < sizes.inputs.size(); ++i)
      walked.strides[1 + i] = sizes.inputs[i].stride_from_end(y.rank - axis);
    nest.add(walked);
  }
  nest.merge();
  nest.columns = nest.take();
  // Short lines would leave vectors empty, so the loops run across them.
  if (nest.columns.size < least_columns) {
    const Axis longer = nest.take([](const Axis& axis) { return axis.size >= 32; });
    if (longer.size > 1) nest.rows = std::exchange(nest.columns, longer);
  }
  // An input that is read across its lines gets whole tiles to transpose.
  for (size_t i = 1; i <= sizes.inputs.size() && nest.rows.size == 1; ++i) {
    if (std::abs(nest.columns.strides[i]) > 1)
      nest.rows = nest.take([&](const Axis& axis) { return axis.strides[i] == 1; });
  }
  if (nest.rows.size > 1) {
    const int64_t height = even_block(nest.rows.size, std::max<int64_t>(task_elements / nest.columns.size, 64), 16);
    return nest.cut(height, even_block(nest.columns.size, task_elements / height, 16));
  }
  nest.rows = nest.take();
  return nest.cut(std::min(task_elements, std::max(ceil_div(y.count(), sizes.threads), task_elements / 4)));
}

class CopyStep final : public Step {
 public:
  explicit CopyStep(const StepSetup& setup)
      : kernels_(setup.kernels()), size_(size_of(setup.inputs()[0].dtype)), nest_(setup.outputs()[0].rank()) {}

  Work resize(const Sizes& sizes) override {
    x_ = sizes.inputs[0].address;
    y_ = sizes.outputs[0].address;
    return {cut_into_tasks(nest_, {sizes.inputs.first(1), sizes.outputs}, 0)};
  }

  void run(const Frame& frame, int64_t first, int64_t last, std::byte* /*scratch*/) const override {
    const auto &rows = nest_.rows.strides, &columns = nest_.columns.strides;
    nest_.for_tiles(first, last, [&](const auto& tile) {
      kernels_.copy(size_, tile.rows, tile.columns, {frame.at(x_) + tile.offsets[1] * size_, rows[1], columns[1]},
                    {frame.at(y_) + tile.offsets[0] * size_, rows[0], columns[0]});
    });
  }

  const char* kernel() const override { return "copy"; }

 private:
  const kernels::Kernels& kernels_;
  int64_t size_;
  Address x_, y_;
  Nest<2> nest_;
};

std::vector<Elementwise::Input> program_inputs(const StepSetup& setup) {
  std::vector<Elementwise::Input> inputs;
  for (int i = 0; i < std::ssize(setup.inputs()); ++i) inputs.push_back({setup.inputs()[i].dtype, setup.weight(i)});
  return inputs;
}

class MapStep final : public Step {
 public:
  MapStep(const Program& program, const StepSetup& setup)
      : elementwise_(program, program_inputs(setup), setup.kernels()),
        operands_(1 + setup.inputs().size()),
        nest_(setup.outputs()[0].rank()) {}

  Work resize(const Sizes& sizes) override {
    for (size_t i = 0; i < operands_.size(); ++i) {
      const Operand& operand = i == 0 ? sizes.outputs[0] : sizes.inputs[i - 1];
      operands_[i] = {operand.address, size_of(operand.dtype)};
    }
    return {cut_into_tasks(nest_, sizes, 5), elementwise_.scratch(), 0, nest_.bands()};
  }

  void run(const Frame& frame, int64_t first, int64_t last, std::byte* scratch) const override {
    const auto &rows = nest_.rows.strides, &columns = nest_.columns.strides;
    nest_.for_tiles(first, last, [&](const auto& tile) {
      const auto start = [&](size_t i) { return frame.at(operands_[i].first) + tile.offsets[i] * operands_[i].second; };
      Elementwise::Source inputs[max_program_inputs];
      for (size_t i = 1; i < operands_.size(); ++i) inputs[i - 1] = {start(i), rows[i], columns[i]};
      elementwise_.run(tile.rows, tile.columns, inputs, {start(0), rows[0], columns[0]}, scratch);
    });
  }

  const char* kernel() const override { return "map"; }

 private:
  Elementwise elementwise_;
  std::vector<std::pair<Address, int64_t>> operands_;  // With the sizes of their elements.
  Nest<1 + max_program_inputs> nest_;
};

Shape broadcast_shape(Types inputs, Constraints& constraints) {
  Shape shape;
  for (const TensorType& input : inputs) shape = constraints.broadcast(shape, input.shape);
  return shape;
}

}  // namespace

Results Map::infer(Types inputs, Constraints& constraints) const {
  std::vector<DType> dtypes;
  for (const TensorType& input : inputs) dtypes.push_back(input.dtype);
  const DType dtype = result_type(program, dtypes);
  return {{dtype, broadcast_shape(inputs, constraints)}};
}

AxisMap Map::reads(Types inputs, int axis) const {
  Constraints unused = Constraints::unheeded();
  const Shape shape = broadcast_shape(inputs, unused);
  AxisMap map;
  for (const TensorType& input : inputs) map.push_back(broadcast_read(input.shape, shape, axis));
  return map;
}

// The result lies as the input with the most distinct elements does.
Arrangement Map::arrange(Types inputs, std::span<const Layout> layouts) const {
  const auto distinct = [&](size_t i) {
    double count = 1;
    for (int axis = 0; axis < inputs[i].rank(); ++axis) {
      if (layouts[i].strides[axis] != 0) count *= static_cast<double>(inputs[i].shape[axis].typical());
    }
    return std::pair(count, inputs[i].rank());
  };
  size_t leader = 0;
  int rank = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (distinct(i) > distinct(leader)) leader = i;
    rank = std::max(rank, inputs[i].rank());
  }
  const int missing = rank - inputs[leader].rank();
  Order order = row_major(missing);
  for (const int axis : order_of(inputs[leader].shape, layouts[leader])) order.push_back(missing + axis);
  return {.result = order, .flexible = true};
}

std::unique_ptr<Step> Map::make_step(StepSetup& setup) const {
  if (program.empty()) return std::make_unique<CopyStep>(setup);
  return std::make_unique<MapStep>(program, setup);
}

AxisRead broadcast_read(const Shape& operand, const Shape& result, int axis) {
  const int own = axis - static_cast<int>(result.size() - operand.size());
  if (own < 0 || operand[own] == 1) return {AxisRead::Shared};
  return operand[own] == result[axis] ? AxisRead{AxisRead::Pointwise, own} : AxisRead{};
}

void check_epilogue(const Program& epilogue, Types extras, const Shape& result, Constraints& constraints) {
  std::vector<DType> dtypes{DType::F32};
  for (const TensorType& extra : extras) {
    dtypes.push_back(extra.dtype);
    constraints.broadcasts_to(extra.shape, result, "an operand of an epilogue");
  }
  expect(result_type(epilogue, dtypes) == DType::F32, "an epilogue must give float32");
}

void arrange_epilogue(Arrangement& arrangement, int first, Types inputs, std::span<const Layout> layouts) {
  const int rank = static_cast<int>(arrangement.result.size());
  for (int i = first; i < std::ssize(inputs); ++i) {
    const int axis = arrangement.result.back() - (rank - inputs[i].rank());
    if (axis >= 0 && layouts[i].strides[axis] != 0) arrangement.need_unit_stride(i, axis, inputs, layouts);
  }
}

}  // namespace gmill

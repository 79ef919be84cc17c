#include "runtime/ops/gather.hpp"

#include <cstring>

#include "kernels/kernels.hpp"
#include "runtime/steps/checked_index.hpp"
#include "runtime/steps/nest.hpp"

namespace gmill {
namespace {

// The loops of a step in which some axes of the result walk a table, which says where to read along one axis of x.
class TableStep : public Step {
 protected:
  static constexpr int y = 0, x = 1, table = 2;

  // By element, every axis walks the table, and all but that one walk x too.
  TableStep(int axis, const StepSetup& setup, bool by_element = false)
      : kernels_(setup.kernels()), axis_(axis), by_element_(by_element), nest_(setup.outputs()[0].rank()) {}

  Work resize(const Sizes& sizes) override {
    const Operand &from = sizes.inputs[0], &indices = sizes.inputs[1], &to = sizes.outputs[0];
    addresses_ = {to.address, from.address, indices.address};
    size_ = from.shape[axis_];
    stride_ = from.strides[axis_];
    const int table_rank = to.rank - from.rank + 1;
    nest_.clear();
    for (int axis = 0; axis < to.rank; ++axis) {
      const bool in_table = axis >= axis_ && axis < axis_ + table_rank;
      const int64_t x_stride = in_table ? 0 : from.strides[axis < axis_ ? axis : axis - table_rank + 1];
      const int64_t table_stride = by_element_ ? indices.strides[axis] : in_table ? indices.strides[axis - axis_] : 0;
      nest_.add({to.shape[axis], {to.strides[axis], x_stride, table_stride}});
    }
    nest_.merge();
    nest_.columns = nest_.take();
    nest_.rows = nest_.take();
    return {nest_.cut(task_elements)};
  }

  // Calls body(y, x, table, count) with the starts of each row.
  template <class Element, class Index>
  void for_rows(const Frame& frame, int64_t first, int64_t last, auto&& body) const {
    nest_.for_tiles(first, last, [&](const auto& tile) {
      const auto start = [&](int operand, int64_t row) {
        return tile.offsets[operand] + row * nest_.rows.strides[operand];
      };
      for (int64_t row = 0; row < tile.rows; ++row) {
        body(frame.at<Element>(addresses_[y]) + start(y, row), frame.at<Element>(addresses_[x]) + start(x, row),
             frame.at<Index>(addresses_[table]) + start(table, row), tile.columns);
      }
    });
  }

  bool copies_whole_rows() const { return nest_.columns.strides == Nest<3>::Offsets{1, 1, 0}; }

  const kernels::Kernels& kernels_;
  int axis_;
  bool by_element_;
  std::array<Address, 3> addresses_;
  int64_t size_ = 0, stride_ = 0;
  Nest<3> nest_;
};

template <class Element, class Index>
class GatherStep final : public TableStep {
 public:
  GatherStep(int axis, const StepSetup& setup, bool by_element) : TableStep(axis, setup, by_element) {}

  void run(const Frame& frame, int64_t first, int64_t last, std::byte* /*scratch*/) const override {
    const bool is_whole = copies_whole_rows();
    const bool is_lookup = stride_ == 1 && nest_.columns.strides == Nest<3>::Offsets{1, 0, 1};
    // Rows that share their indices need them checked only once.
    const bool shares_table = nest_.rows.size > 1 && nest_.rows.strides[table] == 0;
    const Index* checked = nullptr;
    bool all_plain = false;
    const auto are_plain = [&](const Index* indices, int64_t count) {
      if (std::exchange(checked, indices) != indices)
        all_plain = std::all_of(indices, indices + count, [&](Index index) { return index >= 0 && index < size_; });
      return all_plain;
    };
    for_rows<Element, Index>(
        frame, first, last, [&](Element* to, const Element* from, const Index* indices, int64_t count) {
          // Stores of bytes could alias the members.
          const int64_t size = size_, stride = stride_;
          const auto [to_step, from_step, index_step] = nest_.columns.strides;
          if (is_whole) {
            std::memcpy(to, from + checked_index(*indices, size, -size) * stride, count * sizeof(Element));
          } else if (is_lookup && shares_table && are_plain(indices, count)) {
            _Pragma("GCC unroll 4") for (int64_t j = 0; j < count; ++j) to[j] = from[indices[j]];
          } else if (is_lookup) {
            _Pragma("GCC unroll 4") for (int64_t j = 0; j < count; ++j) to[j] =
                from[checked_index(indices[j], size, -size)];
          } else {
            for (int64_t j = 0; j < count; ++j)
              to[j * to_step] = from[j * from_step + checked_index(indices[j * index_step], size, -size) * stride];
          }
        });
  }

  const char* kernel() const override { return "gather"; }
};

template <class Index>
std::unique_ptr<Step> gather_step(int axis, const StepSetup& setup, bool by_element) {
  switch (size_of(setup.inputs()[0].dtype)) {
    case 1: return std::make_unique<GatherStep<std::array<std::byte, 1>, Index>>(axis, setup, by_element);
    case 2: return std::make_unique<GatherStep<std::array<std::byte, 2>, Index>>(axis, setup, by_element);
    case 4: return std::make_unique<GatherStep<std::array<std::byte, 4>, Index>>(axis, setup, by_element);
    default: return std::make_unique<GatherStep<std::array<std::byte, 8>, Index>>(axis, setup, by_element);
  }
}

class ResampleStep final : public TableStep {
 public:
  ResampleStep(int axis, const StepSetup& setup) : TableStep(axis, setup) {}

  Work resize(const Sizes& sizes) override {
    weights_ = sizes.inputs[2].address;
    taps_ = sizes.inputs[2].shape[1];
    return TableStep::resize(sizes);
  }

  void run(const Frame& frame, int64_t first, int64_t last, std::byte* /*scratch*/) const override {
    const auto steps = nest_.columns.strides;
    const bool is_whole = copies_whole_rows();
    for_rows<float, int32_t>(
        frame, first, last, [&](float* to, const float* from, const int32_t* indices, int64_t count) {
          const float* weights = frame.at<float>(weights_) + (indices - frame.at<int32_t>(addresses_[table]));
          if (is_whole) {
            for (int64_t tap = 0; tap < taps_; ++tap) checked_index(indices[tap], size_, 0);
            return kernels_.weighted_sum(from, stride_, indices, weights, taps_, to, count);
          }
          const auto each = [&, size = size_, stride = stride_](int64_t taps) __attribute__((always_inline)) {
            for (int64_t j = 0; j < count; ++j, indices += steps[table], weights += steps[table], from += steps[x]) {
              float sum = 0;
              _Pragma("GCC unroll 2") for (int64_t tap = 0; tap < taps; ++tap) sum +=
                  weights[tap] * from[checked_index(indices[tap], size, 0) * stride];
              to[j * steps[y]] = sum;
            }
          };
          taps_ == 2 ? each(2) : each(taps_);
        });
  }

  const char* kernel() const override { return "resample"; }

 private:
  Address weights_;
  int64_t taps_ = 0;
};

void check_gather(std::string_view op, Types inputs, int axis) {
  expect_inputs(op, inputs, 2, 2);
  expect(inputs[1].dtype == DType::I32 || inputs[1].dtype == DType::I64, "indices cannot be ", inputs[1].dtype);
  expect_axis(op, axis, inputs[0].rank());
}

AxisMap table_reads(Types inputs, int axis, int table_rank, int result_axis) {
  const bool in_table = result_axis >= axis && result_axis < axis + table_rank;
  AxisMap map(inputs.size(), in_table ? AxisRead{AxisRead::Pointwise, result_axis - axis} : AxisRead{AxisRead::Shared});
  map[0] = in_table ? AxisRead{AxisRead::Shared}
                    : AxisRead{AxisRead::Pointwise, result_axis < axis ? result_axis : result_axis - table_rank + 1};
  return map;
}

}  // namespace

Results Gather::infer(Types inputs, Constraints& /*constraints*/) const {
  check_gather(name, inputs, axis);
  const TensorType& indices = inputs[1];
  TensorType result = inputs[0];
  result.shape.insert(result.shape.erase(result.shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  return {result};
}

AxisMap Gather::reads(Types inputs, int result_axis) const {
  return table_reads(inputs, axis, inputs[1].rank(), result_axis);
}

Arrangement Gather::arrange(Types inputs, std::span<const Layout> layouts) const {
  const int table_rank = inputs[1].rank();
  Order order;
  for (const int source : order_of(inputs[0].shape, layouts[0])) {
    if (source != axis) order.push_back(source < axis ? source : source + table_rank - 1);
    for (int i = 0; source == axis && i < table_rank; ++i) order.push_back(axis + i);
  }
  return {.result = order, .flexible = true};
}

std::unique_ptr<Step> Gather::make_step(StepSetup& setup) const {
  return (setup.inputs()[1].dtype == DType::I32 ? gather_step<int32_t> : gather_step<int64_t>)(axis, setup, false);
}

Results GatherElements::infer(Types inputs, Constraints& constraints) const {
  check_gather(name, inputs, axis);
  const TensorType &x = inputs[0], &indices = inputs[1];
  expect(indices.rank() == x.rank(), "indices of shape ", indices.shape, " do not fit data of shape ", x.shape);
  for (int other = 0; other < x.rank(); ++other)
    if (other != axis) constraints.at_most(indices.shape[other], x.shape[other], "a size of the indices");
  return {{x.dtype, indices.shape}};
}

AxisMap GatherElements::reads(Types inputs, int result_axis) const {
  const AxisRead same{AxisRead::Pointwise, result_axis};
  if (result_axis == axis) return {{AxisRead::Shared}, same};
  return inputs[0].shape[result_axis] == inputs[1].shape[result_axis] ? AxisMap{same, same} : AxisMap(2);
}

Arrangement GatherElements::arrange(Types inputs, std::span<const Layout> layouts) const {
  return {.result = order_of(inputs[1].shape, layouts[1]), .flexible = true};
}

std::unique_ptr<Step> GatherElements::make_step(StepSetup& setup) const {
  return (setup.inputs()[1].dtype == DType::I32 ? gather_step<int32_t> : gather_step<int64_t>)(axis, setup, true);
}

Results Resample::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 3, 3);
  const TensorType &indices = inputs[1], &weights = inputs[2];
  TensorType result = inputs[0];
  expect(
      result.dtype == DType::F32 && indices.dtype == DType::I32 && weights.dtype == DType::F32 && indices.rank() == 2,
      "cannot resample ", result, " by ", indices, " and ", weights);
  expect_axis(name, axis, result.rank());
  constraints.equal(weights.shape, indices.shape, "the weights");
  result.shape[axis] = indices.shape[0];
  return {result};
}

AxisMap Resample::reads(Types inputs, int result_axis) const { return table_reads(inputs, axis, 1, result_axis); }

Arrangement Resample::arrange(Types inputs, std::span<const Layout> layouts) const {
  const Shape& shape = inputs[0].shape;
  const int last = inputs[0].rank() - 1;
  Arrangement arrangement{.result = order_of(shape, layouts[0])};
  // Whole rows are weighted by vectors, which is worth transposing them for.
  if (axis != last && unit_axis(shape, layouts[0]) == axis && shape[last].typical() >= 8) {
    arrangement.result = moved_inside(arrangement.result, {last});
    arrangement.copies.emplace_back(0, arrangement.result);
  }
  for (const int table : {1, 2}) arrangement.need_row_major(table, inputs, layouts);
  return arrangement;
}

std::unique_ptr<Step> Resample::make_step(StepSetup& setup) const {
  return std::make_unique<ResampleStep>(axis, setup);
}

}  // namespace gmill

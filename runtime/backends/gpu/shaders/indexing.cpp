// Shaders that find elements by index.
#include <algorithm>
#include "runtime/ops/gather.hpp"

#include "runtime/backends/gpu/shaders/programs.hpp"
#include "runtime/backends/gpu/shaders/shaders.hpp"
#include "runtime/ops/scatter.hpp"

namespace gmill::gpu {
namespace {

// Defines `place`, `x` and `y`, for a result in which `count` axes of a table replace `axis` of the first input.
// Returns how many threads that takes, and their type.
std::pair<int64_t, std::string> walk_table(Writer& writer, const Job& job, int axis, int count) {
  const Tensor& x = job[0];
  Space space;
  for (int i = 0; i < job[job.result].rank(); ++i) {
    Index& strides = space.axes.emplace_back(result_axis(job, i, job.result)).strides;
    if (i < axis || i >= axis + count) {
      strides[0] = x.strides[i < axis ? i : i + 1 - count];
    } else {
      for (size_t table = 1; table < job.result; ++table) strides[table] = job[table].strides[i - axis];
    }
  }
  space.follow(job.result);
  const Lanes lanes = !space.axes.empty() && space.axes.back().strides[1] == 0 ? space.take_lanes() : Lanes{};
  Space indexed{{still_axis(job, x.shape[axis])}};
  indexed.axes[0].strides[0] = x.strides[axis];
  writer.locate("place", space);
  writer.read("x", 0, lanes, {&space, &indexed});
  writer.read("indices", 1);
  writer.write("y", job.result, lanes, {&space});
  writer.number("SIZE", x.shape[axis]);
  writer.number("STEP", x.strides[axis]);
  return {space.count(), carrier(x.dtype, lanes.count)};
}

Source gather(Writer& writer, const Job& job, int64_t count) {
  writer.check_indices(job[1].dtype, true);
  writer.add(R"(fn each(index: u32) {
  let at = place(index);
  y(at[2], x(at[0] + checked(indices(at[1]), SIZE) * STEP));
}
)");
  return writer.for_each("gpu gather", count);
}

// A thread takes a column through the updates, which keeps them in order. It may work on a state in place,
// so it applies none once any index of the call is out of range.
Source write_updates(const Job& job, int64_t first, int64_t end) {
  const Opcode combine = job.op.as<Scatter>()->combine;
  const DType dtype = job[0].dtype;
  Writer writer(job);
  writer.read("indices", 1);
  writer.read("updates", 2);
  writer.read("old", 3);
  writer.write("y", 3);
  writer.check_indices(DType::I64, true);
  writer.use_math();
  Program program;
  if (combine != Opcode::Select) program.push_back({combine, dtype, {input_operand(1), input_operand(0)}});
  writer.add(write_program(program, std::array{dtype, dtype}));
  writer.number("FIRST", first);
  writer.number("END", end);
  writer.number("ROWS", job[0].shape[0]);
  writer.add(R"(fn each(column: u32) {
  if atomicLoad(&fault[0]) != 0u { return; }
  for (var i = FIRST; i < END; i++) {
    let at = checked(indices(i), ROWS) * COUNT + column;
    y(at, program(updates(i * COUNT + column), old(at)));
  }
}
)");
  return writer.for_each("gpu scatter", job[0].shape[1]);
}

}  // namespace

Source write_gather(const Job& job) {
  Writer writer(job);
  const auto [count, type] = walk_table(writer, job, job.op.as<Gather>()->axis, job[1].rank());
  return gather(writer, job, count);
}

Source write_gather_elements(const Job& job) {
  const int axis = job.op.as<GatherElements>()->axis;
  Space space;
  for (int i = 0; i < job[1].rank(); ++i) space.axes.push_back(result_axis(job, i, 0));
  space.axes[axis].strides[0] = 0;
  space.follow(job.result);
  Writer writer(job);
  writer.locate("place", space);
  writer.read("x", 0);
  writer.read("indices", 1);
  writer.write("y", 2);
  writer.number("SIZE", job[0].shape[axis]);
  writer.number("STEP", job[0].strides[axis]);
  return gather(writer, job, space.count());
}

Source write_resample(const Job& job) {
  Writer writer(job);
  const auto [count, type] = walk_table(writer, job, job.op.as<Resample>()->axis, 1);
  writer.read("weights", 2);
  writer.check_indices(DType::I32, false);
  writer.number("TAPS", job[1].shape[1]);
  writer.add(fill(R"(fn each(index: u32) {
  let at = place(index);
  var sum = $V();
  for (var tap = 0u; tap < TAPS; tap++) {
    sum += weights(at[2] + tap) * x(at[0] + checked(indices(at[1] + tap), SIZE) * STEP);
  }
  y(at[3], sum);
}
)",
                  {{"$V", type}}));
  return writer.for_each("gpu resample", count);
}

std::vector<Source> write_scatter(const Job& job) {
  const int64_t updates = job[1].count();
  Writer copy(job);
  copy.read("x", 0);
  copy.write("y", 3);
  copy.add("fn each(index: u32) { y(index, x(index)); }\n");

  Writer check(job);
  check.read("indices", 1);
  check.check_indices(DType::I64, true);
  check.number("ROWS", job[0].shape[0]);
  check.add("fn each(index: u32) { _ = checked(indices(index), ROWS); }\n");

  std::vector sources{copy.for_each("gpu scatter", job[0].is_result ? 0 : job[0].count()),
                      check.for_each("gpu scatter", updates)};
  for (int64_t first = 0; first < updates; first += most_turns)
    sources.push_back(write_updates(job, first, std::min(first + most_turns, updates)));
  return sources;
}

}  // namespace gmill::gpu

// Operators that pick or place elements by index.
#include "compiler/lower/indexing.hpp"

#include "compiler/lower/shaping.hpp"
#include "compiler/onnx/operators.hpp"

namespace gmill::onnx {
namespace {

Combine combination(const Call& n) {
  return n.choice<Combine>("reduction", {{"none", Combine::Replace},
                                         {"add", Combine::Add},
                                         {"mul", Combine::Multiply},
                                         {"min", Combine::Min},
                                         {"max", Combine::Max},
                                         {"mean", Combine::Mean}});
}

Tensor scatter_along(const Call& n) { return scatter_elements(n[0], n[1], n[2], n.axis(0), combination(n)); }

Tensor gather_points(const Call& n) {
  return gather_nd(n[0], n[1], resolve_axis(n.integer("batch_dims", 0), n[1].rank()));
}

Tensor one_hot_values(const Call& n) {
  const Tensor hot = one_hot(n[0], to_size(n[1]), resolve_axis(n.integer("axis", -1), n[0].rank() + 1));
  return where(hot, index(n[2], 0, 1), index(n[2], 0, 0));
}

Tensor triangle(const Call& n) {
  const Tensor offsets = diagonal_offsets(n.builder(), n[0].size(-2), n[0].size(-1));
  const Term diagonal = n.optional(1) ? Term(reshape(n[1], {})) : 0;
  return where(n.flag("upper", true) ? less_equal(diagonal, offsets) : less_equal(offsets, diagonal), n[0], 0);
}

Tensor reverse_sequence(const Call& n) {
  return reverse_sequences(n[0], n[1], resolve_axis(n.integer("batch_axis", 1), 2),
                           resolve_axis(n.integer("time_axis", 0), 2));
}

Tensor tensor_scatter(const Call& n) {
  Builder& builder = n.builder();
  const int axis = n.axis(-2);
  expect(axis > 0, "its axis cannot be that of the batch");
  Tensors coordinates;
  for (int i = 0; i <= axis; ++i) coordinates.push_back(positions(builder, n[1].size(i), i, axis + 1));
  Tensor& time = coordinates.back();
  if (n.optional(2)) time = time + along(n[2], 0, axis + 1);
  if (n.choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
    time = map(Opcode::Rem, {time, size_as(builder, n[0].size(axis))});
  }
  return scatter_at(n[0], coordinates, n[1], Combine::Replace);
}

constexpr Operator table[] = {
    {"Gather", [](const Call& n) { return gather(n[0], n[1], n.axis(0)); }},
    {"GatherElements", [](const Call& n) { return gather_elements(n[0], n[1], n.axis(0)); }},
    {"GatherND", gather_points},
    {"OneHot", one_hot_values},
    {"ReverseSequence", reverse_sequence},
    {"Scatter", scatter_along},
    {"ScatterElements", scatter_along},
    {"ScatterND", [](const Call& n) { return scatter_nd(n[0], n[1], n[2], combination(n)); }},
    {"TensorScatter", tensor_scatter},
    {"Trilu", triangle},
};

}  // namespace

Operators indexing_operators() { return table; }

}  // namespace gmill::onnx

// Sequences and optionals, which leave nothing of themselves in a graph.
#include <algorithm>

#include "compiler/lower/shaping.hpp"
#include "compiler/onnx/operators.hpp"

namespace gmill::onnx {
namespace {

Sequence sequence_of(const Value& value) {
  if (!value.sequence) fail(GMILL_INVALID_FILE, "its input must be a sequence");
  return *value.sequence;
}

Sequence readable(const Call& n) {
  Sequence sequence = sequence_of(n.value(0));
  if (sequence.growing)
    fail(GMILL_UNSUPPORTED, "a loop of unknown length can only append to a sequence that it carries");
  return sequence;
}

// A length for which each item gets operations of its own.
int64_t listed_length(const Dim& length) {
  constexpr int64_t most = 16'384;
  const int64_t count = fixed_size(length, "the length of the sequence");
  if (count > most) fail(GMILL_UNSUPPORTED, "it would write out ", count, " items of a sequence; the most is ", most);
  return count;
}

Tensors items_of(const Sequence& sequence) {
  Tensors items;
  const int64_t count = sequence.stacked ? listed_length(sequence.stacked.size(0)) : 0;
  for (int64_t i = 0; i < count; ++i) items.push_back(index(sequence.stacked, 0, i));
  return joined(items, sequence.items);
}

// `slots` is the number of positions that there are.
int64_t position(Tensor given, int64_t length, int64_t slots) {
  const double number = constant_number(given, "its position");
  const double place = number < 0 ? number + static_cast<double>(length) : number;
  expect(0 <= place && place < static_cast<double>(slots), "its position lies outside a sequence of length ", length);
  return static_cast<int64_t>(place);
}

Tensor at(const Call& n) {
  const Sequence sequence = readable(n);
  const Tensors& items = sequence.items;
  const auto is_like_first = [&](Tensor item) { return item.type() == items[0].type(); };
  if (sequence.stacked || (!n.builder().is_constant(n[1]) && std::ranges::all_of(items, is_like_first))) {
    return gather(sequence.stack(), reshape(n[1], {}), 0);
  }
  return items[position(n[1], std::ssize(items), std::ssize(items))];
}

Values insert(const Call& n) {
  Sequence sequence = n.optional(2) ? Sequence{.items = items_of(readable(n))} : sequence_of(n.value(0));
  const int64_t length = std::ssize(sequence.items);
  sequence.items.insert(sequence.items.begin() + (n.optional(2) ? position(n[2], length, length + 1) : length), n[1]);
  return {sequence};
}

Values erase(const Call& n) {
  Tensors items = items_of(readable(n));
  const int64_t length = std::ssize(items);
  items.erase(items.begin() + position(n.optional(1) ? n[1] : size_as(n.builder(), -1), length, length));
  return {Sequence{.items = items}};
}

Tensor length(const Call& n) {
  const Sequence sequence = readable(n);
  return size_as(n.builder(), (sequence.stacked ? sequence.stacked.size(0) : 0) + std::ssize(sequence.items));
}

Tensor join(const Call& n) {
  const Sequence sequence = readable(n);
  expect(sequence.stacked || !sequence.items.empty(), "the sequence is empty");
  const bool new_axis = n.flag("new_axis");
  const int rank = sequence.stacked ? sequence.stacked.rank() - 1 : sequence.items[0].rank();
  const int axis = resolve_axis(n.integer("axis"), rank + (new_axis ? 1 : 0));
  Tensors parts;
  if (sequence.stacked) {
    const Tensor moved = move_axis(sequence.stacked, 0, axis);
    parts.push_back(new_axis ? moved : merge_axes(moved, axis, axis + 2));
  }
  for (const Tensor item : sequence.items) parts.push_back(new_axis ? unsqueeze(item, {axis}) : item);
  return concat(parts, axis);
}

Values split_to_sequence(const Call& n) {
  const int axis = n.axis(0);
  const std::optional<double> each = n.optional(1) ? n.builder().uniform_value(n[1]) : 1;
  // The specification ignores keepdims beside a size, but PyTorch exports unbind so, and ONNX Runtime heeds it.
  if (each == 1 && (!n.optional(1) || n[1].rank() == 0)) {
    return {Sequence{.stacked = move_axis(n.flag("keepdims", true) ? unsqueeze(n[0], {axis + 1}) : n[0], axis, 0)}};
  }
  if (each == 1 && !n[1].size(0).is_constant()) {
    n.builder().constraints().equal(n[1].size(0), n[0].size(axis), "the sum of the parts");
    return {Sequence{.stacked = move_axis(unsqueeze(n[0], {axis + 1}), axis, 0)}};
  }
  Shape sizes = to_sizes(n[1]);
  if (n[1].rank() == 0) {
    const Dim part = sizes[0], whole = n[0].size(axis);
    n.builder().constraints().at_least(part, 1, "the size of a part");
    const Dim count = ceil_div(whole, part);
    if (!count.is_constant()) return {Sequence{.stacked = move_axis(split_axis(n[0], axis, count), axis, 0)}};
    sizes.assign(listed_length(count), part);
    if (!sizes.empty()) sizes.back() = whole - part * (count - 1);
  }
  return {Sequence{.items = split(n[0], axis, sizes)}};
}

Values sequence_map(const Call& n) {
  const Graph& body = n.graph("body");
  const size_t count = items_of(readable(n)).size();
  std::vector<Values> arguments(count, n.values());
  for (size_t input = 0; input < n.values().size(); ++input) {
    if (!n.value(input).sequence) continue;
    const Tensors items = items_of(sequence_of(n.value(input)));
    expect(items.size() == count, "its sequences differ in length");
    for (size_t i = 0; i < count; ++i) arguments[i][input] = items[i];
  }
  std::vector<Sequence> results(body.outputs.size());
  for (const Values& inputs : arguments) {
    const Values outputs = n.import(body, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      expect(static_cast<bool>(outputs[i].tensor), "its body must give tensors");
      results[i].items.push_back(outputs[i].tensor);
    }
  }
  return {results.begin(), results.end()};
}

Values get_element(const Call& n) {
  expect(!n.value(0).empty(), "the optional is empty");
  return {n.value(0)};
}

constexpr Operator table[] = {
    {"ConcatFromSequence", join},
    {"Optional", [](const Call& n) { return Values{n.value(0)}; }},
    {"OptionalGetElement", get_element},
    {"OptionalHasElement", [](const Call& n) { return n.builder().scalar(DType::Bool, n.value(0).empty() ? 0 : 1); }},
    {"SequenceAt", at},
    {"SequenceConstruct", [](const Call& n) { return Values{Sequence{.items = n.tensors()}}; }},
    {"SequenceEmpty", [](const Call&) { return Values{Sequence{}}; }},
    {"SequenceErase", erase},
    {"SequenceInsert", insert},
    {"SequenceLength", length},
    {"SequenceMap", sequence_map},
    {"SplitToSequence", split_to_sequence},
};

}  // namespace

Operators sequence_operators() { return table; }

}  // namespace gmill::onnx

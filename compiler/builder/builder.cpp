#include "compiler/builder/builder.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_set>

#include "compiler/builder/cancellation.hpp"
#include "compiler/builder/canonical.hpp"
#include "compiler/builder/functions.hpp"
#include "compiler/builder/producers.hpp"
#include "compiler/builder/state.hpp"
#include "compiler/builder/symbolic.hpp"
#include "runtime/ops/movement.hpp"
#include "runtime/ops/unpack.hpp"

namespace gmill {
namespace {

size_t mix(size_t hash, size_t value) { return (hash ^ value) * 0x100000001b3 + (hash >> 29); }

size_t hash_of(std::string_view name, const std::vector<Attribute>& attributes, const std::vector<ValueId>& inputs) {
  size_t hash = std::hash<std::string_view>()(name);
  for (const ValueId input : inputs) hash = mix(hash, input);
  for (const Attribute& attribute : attributes) {
    for (const int64_t number : attribute.numbers) hash = mix(hash, number);
    for (const Dim& dim : attribute.dims) hash = mix(hash, dim.hash());
  }
  return hash;
}

std::string_view text_of(const Weight& weight) {
  return {reinterpret_cast<const char*>(weight.bytes.data()), weight.bytes.size()};
}

bool is_weight(Tensor x) { return x.builder().function().values[x.id()].weight != nullptr; }

// Whether reading it takes no work.
bool is_at_hand(Tensor x) {
  const auto view = producer<View>(x);
  return is_weight(view ? view.inputs[0] : x);
}

// For a constant that a node makes. A fill stays a view, which says more about it than its elements would.
bool folds_at_once(Tensor x) {
  const Shape shape = x.shape();
  // Even a short list of places can stand for a large sparse tensor.
  if (!is_small(shape) || producer<Unpack>(x)) return false;
  if (element_count(shape) == 1) return true;
  // Quantised weights stay as their codes, for products to find.
  if (opcode_of(x) == Opcode::Cast && is_float(x.dtype()) && is_integer(inputs_of(x)[0].dtype()) &&
      size_of(inputs_of(x)[0].dtype()) == 1 && x.rank() - std::ranges::count(shape, Dim(1)) >= 2)
    return false;
  const auto view = producer<View>(x);
  if (view && element_count(view.inputs[0].shape()) == 1) return false;
  return std::ranges::all_of(inputs_of(x), is_at_hand);
}

void drop_repeats(std::vector<std::string>& names) {
  if (names.size() < 2) return;
  std::unordered_set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
}

}  // namespace

TensorType Tensor::type() const { return builder_->function().type(id_); }
DType Tensor::dtype() const { return builder_->function().type(id_).dtype; }
Shape Tensor::shape() const { return builder_->function().type(id_).shape; }
int Tensor::rank() const { return builder_->function().type(id_).rank(); }

Dim Tensor::size(int axis) const {
  expect(-rank() <= axis && axis < rank(), "a tensor of rank ", rank(), " has no axis ", axis);
  return builder_->function().type(id_).shape[axis < 0 ? axis + rank() : axis];
}

bool is_small(const Shape& shape) { return is_static(shape) && element_count(shape).value() <= small_count; }

Builder::Builder(std::string name) : state_(std::make_unique<State>()) { state_->function.name = std::move(name); }

Builder::Builder(Builder& outer) : Builder("body") {
  // Each level takes some kilobytes of a host's stack.
  constexpr int deepest = 16;
  int depth = 0;
  for (const Builder* around = &outer; around; around = around->state_->outer) ++depth;
  if (depth > deepest) fail(GMILL_UNSUPPORTED, "branches and loops are nested more than ", deepest, " deep");
  state_->outer = &outer;
  state_->symbol_count = outer.state_->symbol_count;
  state_->operation_count = outer.state_->operation_count;
  constraints().conditional = true;
  set_sources(outer.state_->sources);
}

Builder::~Builder() = default;

void Builder::set_sources(std::vector<std::string> sources) {
  // A small file can ask for any number, through functions that call each other twice, or loops within loops.
  constexpr int most = 1'000'000;
  if (++*state_->operation_count > most)
    fail(GMILL_UNSUPPORTED, "with its functions and loops written out, the model has over ", most, " operations");
  poll_cancellation();
  constraints().node = sources.empty() ? "" : sources.front();
  state_->sources = std::move(sources);
}

std::vector<std::string>& Builder::sources_of(int node) { return state_->function.nodes[node].sources; }

Dim Builder::symbol(std::string name, Range range) {
  return Dim(std::make_shared<Symbol>(Symbol{(*state_->symbol_count)++, std::move(name), range}));
}

Constraints& Builder::constraints() { return state_->function.constraints; }

const Function& Builder::function() const { return state_->function; }

Tensor Builder::input(std::string name, TensorType type) {
  const ValueId id = state_->function.add_input(std::move(name), std::move(type));
  state_->constant.push_back(false);
  return {*this, id};
}

void Builder::output(std::string name, Tensor value) {
  state_->function.add_output(std::move(name), capture(value).id());
}

void Builder::update(Tensor input, Tensor value) {
  const std::vector<Input>& inputs = function().inputs;
  const auto found = std::ranges::find(inputs, input.id(), &Input::value);
  if (found == inputs.end()) fail(GMILL_INVALID_ARGUMENT, "only an input can be updated");
  state_->function.set_update(found - inputs.begin(), value.id());
}

Tensor Builder::weight(std::shared_ptr<const Weight> weight) {
  const bool small = is_small(weight->type.shape);
  const size_t hash = small ? std::hash<std::string_view>()(text_of(*weight)) : std::hash<const void*>()(weight.get());
  for (auto [entry, end] = state_->weights_by_hash.equal_range(hash); entry != end; ++entry) {
    const Weight& other = *function().values[entry->second].weight;
    if (&other == weight.get() || (small && other.type == weight->type && text_of(other) == text_of(*weight)))
      return {*this, entry->second};
  }
  const ValueId id = state_->function.add_weight(std::move(weight));
  state_->constant.push_back(true);
  state_->weights_by_hash.emplace(hash, id);
  return {*this, id};
}

Tensors Builder::add(const Op& op, const Tensors& inputs) {
  Tensors own;
  std::vector<TensorType> types;
  for (const Tensor input : inputs) {
    expect(static_cast<bool>(input), op.name(), " lacks an operand");
    types.push_back(own.emplace_back(capture(input)).type());
  }
  // The shape rule comes first, so that what it requires is kept even if the node is not.
  const Results results = op.infer(types, constraints());
  if (results.size() == 1) {
    if (const Tensor known = symbolic_result(*this, op, own, results[0])) return {known};
    if (const Tensor simpler = canonical_form(op, own, results[0].shape)) return {simpler};
  }
  Tensors outputs = append(op, own);
  for (Tensor& output : outputs) {
    if (!is_constant(output) || !folds_at_once(output)) continue;
    Tensor& folded = state_->folded[output.id()];
    if (!folded) folded = weight(evaluate(output));
    output = folded;
  }
  return outputs;
}

Tensors Builder::append(const Op& op, const Tensors& inputs) {
  Function& function = state_->function;
  std::vector<ValueId> ids;
  for (const Tensor input : inputs) ids.push_back(input.id());
  const std::vector<Attribute> attributes = op.attributes();
  const size_t hash = hash_of(op.name(), attributes, ids);

  const auto [first, last] = state_->nodes_by_hash.equal_range(hash);
  auto entry = std::find_if(first, last, [&](const auto& candidate) {
    const Node& node = function.nodes[candidate.second];
    return node.inputs == ids && node.op.name() == op.name() && node.op.attributes() == attributes;
  });
  if (entry == last) {
    function.add_node(op, ids);
    state_->constant.resize(function.values.size(), is_constant_node(function.nodes.back(), state_->constant));
    entry = state_->nodes_by_hash.emplace(hash, function.nodes.size() - 1);
  }

  Node& node = function.nodes[entry->second];
  node.sources.insert(node.sources.end(), state_->sources.begin(), state_->sources.end());
  Tensors outputs;
  for (const ValueId output : node.outputs) outputs.emplace_back(*this, output);
  return outputs;
}

Function Builder::finish() {
  Function function = pruned(std::move(state_->function));
  for (Node& node : function.nodes) drop_repeats(node.sources);
  return function;
}

}  // namespace gmill

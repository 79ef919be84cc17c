#include "compiler/coreml/ops/gru_loop.hpp"

#include <algorithm>

#include "compiler/builder/constants.hpp"
#include "compiler/builder/producers.hpp"
#include "compiler/coreml/ops/blocks.hpp"
#include "compiler/import/protobuf.hpp"
#include "compiler/lower/recurrent.hpp"
#include "runtime/ops/movement.hpp"

namespace gmill::coreml::ops {
namespace {

// A value within a block of the loop, or none. It sees through casts between the types of one kind.
class Spelled {
 public:
  static Spelled result(const Call& n, int block, int index, bool is_real) {
    const auto binding = new_message<mil::Binding>();
    binding->set_name(n.block(block).outputs(index));
    return Spelled(n, block, is_real).at(*binding, n.block(block).operations_size());
  }

  // An operand of the operation that makes it, if that has the type.
  Spelled of(std::string_view type, const std::string& parameter) const { return operand(type, parameter, is_real_); }
  Spelled index_of(std::string_view type, const std::string& parameter) const {
    return operand(type, parameter, false);
  }

  bool operator==(const Spelled& other) const {
    return binding_->has_name() && binding_->name() == other.binding_->name();
  }
  bool is_variable(int index) const { return binding_->name() == code().inputs(index).name(); }

  // Empty unless it is the same in each iteration.
  Value invariant() const {
    if (binding_->binding_case() == mil::Binding::BINDING_NOT_SET) return {};
    std::multiset<std::string> names{binding_->name()};
    for (const mil::Operation* operation : needed_operations(code(), {binding_->name()}))
      names.merge(mentions(*operation));
    const auto is_read = [&](const mil::NamedType& input) { return names.contains(input.name()); };
    return std::ranges::any_of(code().inputs(), is_read) ? Value() : n_->import(block_, *binding_);
  }

  bool is(double number) const {
    const Tensor value = invariant().tensor;
    return value && value.builder().uniform_value(value) == number;
  }

 private:
  Spelled(const Call& n, int block, bool is_real) : n_(&n), block_(block), is_real_(is_real) {}

  const mil::Block& code() const { return n_->block(block_); }

  const mil::Operation* maker() const { return place_ < 0 ? nullptr : &code().operations(place_); }

  Spelled operand(std::string_view type, const std::string& parameter, bool is_real) const {
    Spelled none(*n_, block_, is_real);
    const mil::Operation* operation = maker();
    if (!operation || operation->type() != type || !operation->inputs().contains(parameter)) return none;
    const mil::Argument& argument = operation->inputs().at(parameter);
    return argument.bindings_size() == 1 ? none.at(argument.bindings(0), place_) : none;
  }

  // What a binding means to the operation at `reader`.
  Spelled at(const mil::Binding& binding, int reader) const {
    Spelled found = *this;
    found.binding_ = copy_message(binding);
    for (int i = 0; i < reader; ++i)
      if (!code().operations(i).outputs().empty() && name_of(code().operations(i)) == binding.name()) found.place_ = i;
    const mil::Operation* operation = found.maker();
    if (!operation || operation->type() != "cast") return found;
    const DType dtype = declared_dtype(operation->outputs(0).type()).value_or(DType::Bool);
    return is_float(dtype) == is_real_ && size_of(dtype) > 1 ? found.of("cast", "x") : found;
  }

  const Call* n_;
  int block_;
  bool is_real_;
  std::shared_ptr<const mil::Binding> binding_ = new_message<mil::Binding>();
  int place_ = -1;  // Of the operation that makes it.
};

constexpr int counter = 0, history = 1;

// From iOS 17 on, an index is first made positive, which the counter already is.
bool is_counter(const Spelled& index) {
  const Spelled test = index.of("select", "cond");
  return index.is_variable(counter) ||
         (index.of("select", "a").is_variable(counter) && test.of("greater_equal", "x").is_variable(counter) &&
          test.of("greater_equal", "y").is(0));
}

bool is_next_count(const Spelled& x) { return x.of("add", "x").is_variable(counter) && x.of("add", "y").is(1); }

// Whether it is the counter's slice of some tensor.
bool is_current(const Spelled& x) {
  const Spelled row = x.of("squeeze", "x");
  return x.index_of("squeeze", "axes").is(0) && row.index_of("gather", "axis").is(0) &&
         is_counter(row.index_of("gather", "indices"));
}

// The weights or the biases of the gates' products, joined. Absent unless all multiply x.
Tensor joined_gates(const std::vector<Spelled>& products, const Spelled& x, const std::string& parameter) {
  Tensors parts;
  for (const Spelled& product : products) {
    if (product.of("linear", "x") != x || !parts.emplace_back(product.of("linear", parameter).invariant().tensor))
      return {};
  }
  return concat(parts, 0);
}

bool is_zeros(Tensor x) {
  if (x.builder().uniform_value(x) == 0) return true;
  return x.builder().is_constant(x) && std::ranges::all_of(floats_of(x), [](float element) { return element == 0; });
}

// The first state, as one row, if zeros follow it.
Tensor first_state(Tensor states) {
  Tensors parts{slice(states, 0, 0, 1), slice(states, 0, 1, states.size(0) - 1)};
  if (const auto both = producer<Concat>(states); both && both->axis == 0) parts = both.inputs;
  return parts.size() == 2 && parts[0].size(0) == 1 && is_zeros(parts[1]) ? parts[0] : Tensor();
}

}  // namespace

std::optional<Values> as_gru(const Call& n) {
  const Values& initial = n.values("loop_vars");
  const mil::Block &condition = n.block(0), &body = n.block(1);
  const auto is_tensor = [](const Value& value) { return value.tensor && !value.list; };
  if (initial.size() != 2 || !std::ranges::all_of(initial, is_tensor) || condition.inputs_size() != 2 ||
      condition.outputs_size() != 1 || body.inputs_size() != 2 || body.outputs_size() != 2 ||
      !needed_operations(condition, {}).empty() || !needed_operations(body, {}).empty())
    return std::nullopt;

  // next = (1 - update) * tanh(from the frame + reset * from the state) + update * state
  const Spelled stored = Spelled::result(n, 1, history, true), row = stored.of("scatter", "updates");
  const Spelled next = row.of("expand_dims", "x"), fresh = next.of("add", "x"), kept = next.of("add", "y");
  const Spelled update = kept.of("mul", "x"), state = kept.of("mul", "y"), share = fresh.of("mul", "x");
  const Spelled candidate = fresh.of("mul", "y").of("tanh", "x"), recalled = candidate.of("add", "y");
  const Spelled to_update = update.of("sigmoid", "x"), to_reset = recalled.of("mul", "x").of("sigmoid", "x");
  const std::vector from_frame{to_update.of("add", "x"), to_reset.of("add", "x"), candidate.of("add", "x")};
  const std::vector from_state{to_update.of("add", "y"), to_reset.of("add", "y"), recalled.of("mul", "y")};
  const Spelled frame = from_frame[0].of("linear", "x"), goes_on = Spelled::result(n, 0, 0, false);
  const auto source_of = [](const Spelled& current) { return current.of("squeeze", "x").of("gather", "x"); };
  const bool matches =
      share.of("sub", "y") == update && share.of("sub", "x").is(1) && is_current(frame) && is_current(state) &&
      source_of(state).is_variable(history) && stored.of("scatter", "data").is_variable(history) &&
      stored.index_of("scatter", "axis").is(0) && stored.of("scatter", "mode").invariant().strings == Names{"add"} &&
      row.index_of("expand_dims", "axes").is(0) && is_next_count(stored.index_of("scatter", "indices")) &&
      is_next_count(Spelled::result(n, 1, counter, false)) && goes_on.of("less", "x").is_variable(counter) &&
      n.builder().uniform_value(initial[counter].tensor) == 0;
  if (!matches) return std::nullopt;

  const Tensor x = source_of(frame).invariant().tensor, count = goes_on.of("less", "y").invariant().tensor;
  const Tensor states = initial[history].tensor;
  if (!x || !count || x.rank() != 3 || states.rank() != 3 || n.builder().known_dims(count) != Shape{x.size(0)} ||
      states.size(0) != x.size(0) + 1)
    return std::nullopt;
  const Tensor first = first_state(states);
  const RecurrentLayer layer{.cell = Cell::GruResetAfter,
                             .input_weights = joined_gates(from_frame, frame, "weight"),
                             .state_weights = joined_gates(from_state, state, "weight"),
                             .input_bias = joined_gates(from_frame, frame, "bias"),
                             .state_bias = joined_gates(from_state, state, "bias"),
                             .hidden = first ? squeeze(first, {0}) : first};
  if (!first || !layer.input_weights || !layer.state_weights || !layer.input_bias || !layer.state_bias)
    return std::nullopt;
  return Values{reshape(count, initial[counter].tensor.shape()), concat({first, recurrent(x, layer)[0]}, 0)};
}

}  // namespace gmill::coreml::ops

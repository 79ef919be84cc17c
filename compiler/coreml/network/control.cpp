// Branches and loops. They list no outputs: the networks in them write to the names that the outer one reads.
#include "compiler/coreml/network/call.hpp"
#include "compiler/lower/loop.hpp"

namespace gmill::coreml::layers {
namespace {

Tensor condition_of(Tensor x) { return reshape(is_float(x.dtype()) ? less(1e-6, abs(x)) : truth(x), {}); }

// The types on different paths must agree.
Tensor real(const Scope& scope, const std::string& name) { return cast(scope.get(name), DType::F32); }

Tensors branch(const Call& n) {
  const auto& p = n.parameters<nn::Branch>();
  const Tensor condition = condition_of(n[0]);
  if (const std::optional<double> known = n.builder().uniform_value(condition)) {
    Scope taken(n.builder(), &n.scope);
    taken.run(*known != 0 ? p.then_network() : p.else_network());
    for (const auto& [name, value] : taken.own()) n.scope.set(name, value);
    return {};
  }
  Builder then_body(n.builder()), else_body(n.builder());
  Scope yes(then_body, &n.scope), no(else_body, &n.scope);
  yes.run(p.then_network());
  no.run(p.else_network());
  std::set<std::string> written;
  for (const Scope* scope : {&yes, &no}) {
    for (const auto& [name, value] : scope->own())
      if (yes.has(name) && no.has(name)) written.insert(name);
  }
  if (written.empty()) return {};
  for (const std::string& name : written) {
    then_body.output(name, real(yes, name));
    else_body.output(name, real(no, name));
  }
  const Tensors results = n.builder().choose(condition, then_body, else_body);
  for (size_t i = 0; const std::string& name : written) n.scope.set(name, results[i++]);
  return {};
}

// Null for a loop that only counts.
Tensor proceeds(const Scope& outer, const nn::Loop& p) {
  if (p.condition().empty()) return {};
  Scope scope(outer.builder(), &outer);
  scope.run(p.condition_network());
  return condition_of(scope.get(p.condition()));
}

constexpr uint32_t branch_field = 605, loop_field = 615;

void add_written(const nn::Network& network, std::set<std::string>& names, int depth = 0) {
  for (const nn::Layer& layer : network.layers()) {
    names.insert(layer.outputs().begin(), layer.outputs().end());
    const auto [kind, bytes] = parameters_of(layer);
    if (depth > Scope::max_depth) continue;
    if (kind == loop_field) {
      if (const auto inner = new_message<nn::Loop>(); inner->ParseFromString(bytes))
        add_written(inner->body(), names, depth + 1);
    } else if (kind == branch_field) {
      const auto inner = new_message<nn::Branch>();
      if (!inner->ParseFromString(bytes)) continue;
      add_written(inner->then_network(), names, depth + 1);
      add_written(inner->else_network(), names, depth + 1);
    }
  }
}

Tensors repeat_body(const Call& n) {
  const auto& p = n.parameters<nn::Loop>();
  Dim limit = p.limit() == 0 && !p.condition().empty() ? any_size.max : std::clamp<int64_t>(p.limit(), 0, any_size.max);
  if (n.has(0)) limit = to_size(clamp(n.whole(0), 0, any_size.max));
  if (const Tensor starts = proceeds(n.scope, p)) limit = limit * n.builder().to_dims(starts, {0, 1})[0];

  std::set<std::string> carried;
  add_written(p.body(), carried);
  std::erase_if(carried, [&](const std::string& name) { return !n.scope.has(name); });
  const auto read = [&](const Scope& scope) {
    Tensors values;
    for (const std::string& name : carried) values.push_back(real(scope, name));
    return values;
  };
  const auto write = [&](Scope& scope, const Tensors& values) {
    for (size_t i = 0; const std::string& name : carried) scope.set(name, values[i++]);
  };
  const auto body = [&](Tensor count, const Tensors& values) {
    Scope scope(count.builder(), &n.scope);
    write(scope, values);
    scope.run(p.body());
    return Iteration{.carried = read(scope), .proceed = proceeds(scope, p)};
  };
  write(n.scope, loop(n.builder(), limit, read(n.scope), body).carried);
  return {};
}

constexpr Kind table[] = {{branch_field, "branch", branch}, {loop_field, "loop", repeat_body}};

}  // namespace

Kinds control_kinds() { return table; }

}  // namespace gmill::coreml::layers

// One operation, as the function that imports it sees it.
#pragma once

#include "compiler/coreml/ops/scope.hpp"
#include "compiler/import/choice.hpp"

namespace gmill::coreml::ops {

class Call {
 public:
  using Parameter = std::string_view;

  Call(const Scope& scope, const mil::Operation& operation, std::map<Parameter, Values> arguments)
      : scope_(scope), operation_(operation), arguments_(std::move(arguments)) {}

  Builder& builder() const { return scope_.builder(); }
  States& states() const { return scope_.states(); }
  std::string name() const;
  int output_count() const;
  // What the program declares of its first output.
  std::optional<Integers> output_sizes() const;

  // A parameter without a fallback must be there.
  bool has(Parameter name) const { return arguments_.contains(name); }
  const Values& values(Parameter name) const;
  const Value& value(Parameter name) const;
  Tensor operator[](Parameter name) const;
  Tensor optional(Parameter name) const { return has(name) ? (*this)[name] : Tensor(); }
  Tensors tensors(Parameter name) const;
  Tensor x() const { return (*this)["x"]; }

  // These must be known at compile time.
  double real(Parameter name, std::optional<double> fallback = {}) const;
  int64_t integer(Parameter name, std::optional<int64_t> fallback = {}) const;
  int64_t positive(Parameter name, std::optional<int64_t> fallback = {}) const;
  bool flag(Parameter name, bool fallback = false) const { return real(name, fallback ? 1 : 0) != 0; }
  Integers integers(Parameter name) const;
  // `count` numbers, none below `least`, which is also their default.
  Integers integers(Parameter name, int count, int64_t least) const;
  // The parameter "axis", of a tensor of that rank.
  int axis(int rank, std::optional<int64_t> fallback = {}) const {
    return resolve_axis(integer("axis", fallback), rank);
  }
  // The parameter "axes", in increasing order. By default, all.
  Axes axes(int rank) const;
  // In lower case, since writers differ.
  std::string text(Parameter name, const char* fallback = nullptr) const;
  DType dtype(Parameter name, const char* fallback = nullptr) const;

  // What a string selects. The first option is the default.
  template <class T>
  T choice(Parameter name, Choices<T> options) const {
    return chosen(name, text(name, options.begin()->first), options);
  }

  const mil::Block& block(int index) const;
  // Imports a block with this operation's builder or that of a body.
  Values import(int block, const Values& inputs, Builder& builder) const;
  // Only what an operand within it needs, which must be none of its inputs.
  Value import(int block, const mil::Binding& operand) const;

 private:
  const Scope& scope_;
  const mil::Operation& operation_;
  std::map<Parameter, Values> arguments_;
};

}  // namespace gmill::coreml::ops

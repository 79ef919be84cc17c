// One node, as the function that imports it sees it.
#pragma once

#include "compiler/import/choice.hpp"
#include "compiler/lower/known.hpp"
#include "compiler/onnx/scope.hpp"

namespace gmill::onnx {

using namespace lower;  // NOLINT(google-build-using-namespace): the vocabulary in which operators are written

class Call {
 public:
  Call(const Scope& scope, const Node& node, std::string source, Values inputs);

  Builder& builder() const { return scope_.builder(); }
  Assumptions& assumptions() const { return scope_.assumptions(); }
  const std::string& source() const { return source_; }
  int64_t opset() const { return opset_; }

  // An input that must be there.
  Tensor operator[](size_t input) const;
  // Absent if it is skipped.
  Tensor optional(size_t input) const;
  Tensors tensors(size_t first = 0) const;
  Value value(size_t input) const { return input < inputs_.size() ? inputs_[input] : Value(); }
  const Values& values() const { return inputs_; }
  size_t output_count() const { return node_.outputs.size(); }
  bool wants(size_t output) const { return output < output_count() && !node_.outputs[output].empty(); }
  // The attributes of the node that reads an output, if it is of that type and nothing else does.
  std::optional<Call> only_reader(size_t output, std::string_view type) const;

  // Attributes. One without a fallback must be there.
  bool has(std::string_view name) const { return attributes_.contains(name); }
  const Attribute& attribute(std::string_view name) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  int64_t positive(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  std::string text(std::string_view name, const char* fallback = nullptr) const;
  Integers integers(std::string_view name, const Integers& fallback = {}) const;
  ElementType element(std::string_view name) const;
  DType dtype(std::string_view name, DType fallback) const;
  const Graph& graph(std::string_view name) const;
  // The attribute "axis", of the first input.
  int axis(std::optional<int64_t> fallback = {}) const;

  // What a string attribute selects. The first option is the default.
  template <class T>
  T choice(std::string_view name, Choices<T> options) const {
    return chosen(name, text(name, options.begin()->first), options);
  }

  // What older opsets give as an attribute, and newer ones as an input. Absent if it is neither.
  Tensor operand(std::string_view name, size_t input) const;
  // The same, for what must be known at compile time.
  std::optional<Integers> constant_operand(std::string_view name, size_t input) const;

  // Imports a graph that is an attribute, with this node's builder or that of a body.
  Values import(const Graph& graph, const Values& inputs, Builder& builder, Assumptions& assumptions) const;
  Values import(const Graph& graph, const Values& inputs = {}) const;

 private:
  const Scope& scope_;
  const Node& node_;
  std::string source_;
  Values inputs_;
  Attributes attributes_;
  int64_t opset_;
};

}  // namespace gmill::onnx

// Imports one graph, whose names it holds: the model's own, a function's, or one nested in a node.
#pragma once

#include <string_view>
#include <unordered_map>

#include "compiler/import/source.hpp"
#include "compiler/lower/simple_sizes.hpp"
#include "compiler/onnx/assumptions.hpp"
#include "compiler/onnx/value.hpp"

namespace gmill::onnx {

// The newest version of the standard operators whose semantics are known.
inline constexpr int64_t newest_opset = 29;

using Attributes = std::map<std::string_view, const Attribute*>;

class Scope {
 public:
  Scope(const Model& model, Builder& builder, Assumptions& assumptions);
  // For a graph that is an attribute of one of `outer`'s nodes.
  Scope(const Scope& outer, Builder& builder, Assumptions& assumptions);

  // `inputs` stand for the graph's first inputs. One that is empty falls back on an initialiser of its name.
  Values import(const Graph& graph, const Values& inputs, const Names& outputs);

  // Those of the model's own graph, once it is imported.
  std::vector<Layer> take_layers() { return std::move(layers_); }

  const Graph& graph() const { return *graph_; }
  Builder& builder() const { return builder_; }
  Assumptions& assumptions() const { return assumptions_; }
  int64_t opset(const std::string& domain) const;
  // With references resolved.
  Attributes attributes_of(const Node& node) const;

 private:
  Value find(const std::string& name) const;
  void import(const Node& node);
  void record_layer(const Node& node);
  Values call(const Definition& definition, const Node& node, const Values& inputs) const;

  const Model& model_;
  Builder& builder_;
  Assumptions& assumptions_;
  const Opsets* opsets_;
  const Scope* outer_ = nullptr;
  const Graph* graph_ = nullptr;
  Attributes arguments_;  // Of the function that is being imported.
  std::string prefix_;    // For the names of its nodes.
  int depth_ = 0;
  std::unordered_map<std::string_view, Value> values_;
  std::vector<Layer> layers_;
  lower::SimpleSizes simplify_;
};

}  // namespace gmill::onnx

// The one representation of a computation, which the compiler rewrites and the runtime plans.
// Types are never given, only derived: adding a node runs its shape rule.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ir/op.hpp"

namespace gmill {

using ValueId = int;

// An input of the function, a weight, or a result of a node.
struct Value {
  TensorType type;
  int producer = -1;  // The index of its node.
  std::shared_ptr<const Weight> weight;
};

struct Node {
  Op op;
  std::vector<ValueId> inputs, outputs;
  std::vector<std::string> sources;  // The names of the model's nodes that it stands for.
};

struct Input {
  std::string name;
  // Each size is a constant or a symbol, which the first input to have it binds. A body's may be any expression.
  ValueId value = 0;
  std::optional<ValueId> update;  // What an in-out argument holds after the call.
};

struct Output {
  std::string name;
  ValueId value = 0;
};

struct Declarations;
struct StreamForm;

struct Function {
  std::string name;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<Value> values;
  std::vector<Node> nodes;  // Each comes after the producers of its inputs.
  Constraints constraints;
  // By id, those of its bodies included. Only a function that was read from a file lists them.
  std::vector<std::shared_ptr<const Symbol>> symbols;
  std::shared_ptr<const StreamForm> stream;      // Null unless streams can run it.
  std::shared_ptr<const Declarations> declared;  // May be null, unless it was read from a file.

  ValueId add_input(std::string input_name, TensorType type);
  ValueId add_weight(std::shared_ptr<const Weight> weight);
  // Returns the results. If the operator refuses these inputs, it throws and adds no node.
  std::vector<ValueId> add_node(Op op, std::vector<ValueId> operands, std::vector<std::string> sources = {});
  void add_output(std::string output_name, ValueId value);
  void set_update(size_t input, ValueId value);

  const TensorType& type(ValueId value) const { return values[value].type; }
  std::vector<TensorType> types(const std::vector<ValueId>& ids) const;
  // Null for an input or a weight.
  const Node* producer(ValueId value) const;
};

// The bodies among an operator's attributes, in order.
std::vector<Body> bodies_of(const Op& op);
// The same operator, with each body replaced by what `change` makes of a copy.
Op with_bodies(const Op& op, const std::function<Function(Function)>& change);

// A weight that can be given a new value in a compiled graph.
struct Reloadable {
  Function derivation;                                // From its value, under its name, to the forms that are stored.
  std::vector<std::shared_ptr<const Weight>> stored;  // One for each output. They share their bytes with no other.
};

// All that a graph file holds.
struct Module {
  std::vector<Function> functions;
  bool single_thread = false;
  std::string target;  // The widest instruction set to use, or empty for any.
  std::vector<Reloadable> reloadables;
};

}  // namespace gmill

// A model's inputs and outputs, as the options of a compile change them. It is the same for every format.
#pragma once

#include <set>

#include "compiler/builder/builder.hpp"
#include "compiler/options.hpp"

namespace gmill {

using Names = std::vector<std::string>;

// What a model declares of an input.
struct InputPort {
  std::string name;
  DType dtype = DType::F32;
  std::optional<std::vector<Range>> shape;  // Absent if not even the rank is given.
};

// Applies the options' shapes, pins and stream axes.
class InputDeclarer {
 public:
  InputDeclarer(Builder& builder, const CompileOptions& options) : builder_(builder), options_(options) {}

  // Axes that share a label need not share a size, so each gets a symbol of its own. Only stream axes share one.
  Tensor declare(InputPort port);

 private:
  Builder& builder_;
  const CompileOptions& options_;
  std::optional<Dim> length_;
};

// Refuses options that name an input which the model lacks. `optional` are the inputs that have values of their own.
void check_input_names(const Names& required, const Names& optional, const CompileOptions& options);

// Those of the model's `tensors` to compute, each once.
Names wanted_outputs(const Names& own, const std::set<std::string>& tensors, const CompileOptions& options);

// Fails with one message for all the operators, by type, unless there are none.
void refuse_operators(const std::map<std::string, Names>& nodes);

}  // namespace gmill

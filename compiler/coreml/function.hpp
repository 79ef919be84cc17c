// What every form of Core ML model is read into.
#pragma once

#include <set>

#include "compiler/import/ports.hpp"
#include "compiler/import/source.hpp"
#include "runtime/ir/declarations.hpp"

namespace gmill::coreml {

using NamedTensors = std::map<std::string, Tensor>;

// One function of a model, not yet lowered.
struct ModelFunction {
  std::string name;
  std::vector<InputPort> inputs;  // States are among them.
  Names outputs;
  std::set<std::string> tensors;  // All that could be asked for as an output.
  // Computes the named tensors. `inputs` also has the constants that were made reloadable.
  std::function<Tensors(Builder& builder, const NamedTensors& inputs, const Names& outputs)> lower;
  // Optional. The value of a named constant, or null if there is none.
  std::function<std::shared_ptr<const Weight>(const std::string& name)> constant;
  // Those that the named tensors need, as Source has them.
  std::function<std::vector<Layer>(const Names& outputs)> layers;
  Declarations declared;
};

// Applies the options, which must outlive the result.
Source to_source(const ModelFunction& function, const CompileOptions& options);

}  // namespace gmill::coreml

// Reads a Core ML model, in any of its forms, and lowers it to core operators.
#pragma once

#include "compiler/import/source.hpp"

namespace gmill {

// Whether it is a folder, or has the name or the fields of a Core ML model.
bool is_coreml(const ModelFile& file);

// `function` picks one of the model's functions, or is empty for all. The options must outlive the result.
std::vector<Source> import_coreml(const ModelFile& file, const std::string& function, const CompileOptions& options);

}  // namespace gmill

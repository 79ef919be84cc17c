// Reads an ONNX model and lowers it to core operators.
#pragma once

#include <string>

#include "compiler/options.hpp"
#include "runtime/ir/function.hpp"

namespace gmill {

// Applies the options' shapes, pins and outputs. One error lists all the operators that are not supported.
Function import_onnx(const std::string& path, const CompileOptions& options);

}  // namespace gmill

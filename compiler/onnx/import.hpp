// Reads an ONNX model and lowers it to core operators.
#pragma once

#include "compiler/import/source.hpp"

namespace gmill {

// Applies the options' shapes, pins, outputs and reloadable weights. One error lists all the operators that are not
// supported.
Source import_onnx(const ModelFile& file, const CompileOptions& options);

}  // namespace gmill

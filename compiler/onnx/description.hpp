// What an ONNX model says of itself, which compiling ignores.
#pragma once

#include "compiler/import/source.hpp"

namespace gmill::onnx {

// The JSON text that gmill_model_describe gives.
std::string description_of(const ModelFile& file);

}  // namespace gmill::onnx

// From an ONNX file to its message, or to the reason why it is no such file.
#pragma once

#include <memory>

#include "compiler/import/bytes.hpp"
#include "proto/onnx.pb.h"

namespace gmill::onnx {

// With an empty path, the model is in `bytes`.
std::shared_ptr<wire::Model> parse_model(const std::string& path, std::span<const std::byte> bytes);

std::shared_ptr<wire::Tensor> parse_tensor(std::span<const std::byte> bytes);

}  // namespace gmill::onnx

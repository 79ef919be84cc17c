#include "compiler/onnx/parse.hpp"

#include "compiler/import/protobuf.hpp"
#include "compiler/import/wrong_files.hpp"
#include "runtime/error.hpp"
#include "runtime/system.hpp"

namespace gmill::onnx {
namespace {

// Any bytes may parse, as unknown fields, but a model's would not give a type.
bool is_tensor(std::string_view file, wire::Tensor& message) {
  return file.size() <= INT32_MAX && message.ParseFromString(file) && message.data_type() > 0;
}

// Why a file is no model.
const char* diagnose(std::string_view file, bool parsed) {
  if (const char* mistake = common_mistake(file)) return mistake;
  if (file.starts_with("PK"))
    return "it is a zip archive, so unpack it, or export it to ONNX if it is a PyTorch checkpoint";
  if (is_tensor(file, *new_message<wire::Tensor>())) return "it is a single tensor, such as an input of a model";
  // Every writer starts with the version of the format, which is field 1.
  if (!file.starts_with('\x08')) return "it is another kind of file";
  return parsed ? "it is truncated, or is a message of another framework, such as TensorFlow"
                : "it is truncated or damaged";
}

}  // namespace

std::shared_ptr<wire::Model> parse_model(const std::string& path, std::span<const std::byte> bytes) {
  const SharedBytes file = path.empty() ? SharedBytes{bytes} : map_file(path);
  const std::string name = path.empty() ? "the model in memory" : cat("'", path, "'");
  expect(file.bytes.size() <= INT32_MAX, name, " is not an ONNX model: one over 2 GB needs external data");
  auto owner = new_message<wire::Model>();
  wire::Model& message = *owner;
  const bool parsed = message.ParseFromArray(file.bytes.data(), static_cast<int>(file.bytes.size()));
  if (parsed && message.has_graph() && message.opset_import_size() == 0 && message.ir_version() < 3)
    fail(GMILL_UNSUPPORTED, name, " is older than ONNX's opsets: export it again, for opset 7 or later");
  if (!parsed || !message.has_graph() || message.opset_import_size() == 0)
    fail(GMILL_INVALID_FILE, name, " is not a valid ONNX model: ", diagnose(as_text(file.bytes), parsed));
  return owner;
}

std::shared_ptr<wire::Tensor> parse_tensor(std::span<const std::byte> bytes) {
  if (auto tensor = new_message<wire::Tensor>(); is_tensor(as_text(bytes), *tensor)) return tensor;
  const auto model = new_message<wire::Model>();
  const bool is_model = bytes.size() <= INT32_MAX && model->ParseFromString(as_text(bytes)) && model->has_graph();
  fail(GMILL_INVALID_FILE, is_model ? "it is a model, not a tensor" : "it is truncated, or is not an ONNX tensor");
}

}  // namespace gmill::onnx

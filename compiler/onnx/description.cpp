#include "compiler/onnx/description.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "compiler/onnx/element_type.hpp"
#include "compiler/onnx/parse.hpp"

namespace gmill::onnx {
namespace {

using Json = nlohmann::json;

Json size_of(const wire::Type::Dimension& size) {
  if (size.has_dim_value() && size.dim_value() >= 0) return size.dim_value();
  return size.dim_param().empty() ? Json() : Json(size.dim_param());
}

Json arguments_of(const auto& values, const std::set<std::string>& defaults) {
  Json arguments = Json::array();
  for (const wire::ValueInfo& value : values) {
    const wire::Type::TensorType& type = value.type().tensor_type();
    Json& argument = arguments.emplace_back();
    argument["name"] = value.name();
    argument["type"] = info(static_cast<ElementType>(type.elem_type())).name;
    argument["has_default"] = defaults.contains(value.name());
    if (type.has_shape()) argument["shape"] = Json::array();
    for (const wire::Type::Dimension& size : type.shape().dim()) argument["shape"].push_back(size_of(size));
  }
  return arguments;
}

}  // namespace

std::string description_of(const ModelFile& file) {
  const std::shared_ptr<const wire::Model> model = parse_model(file.path, file.bytes);
  const wire::Graph& graph = model->graph();
  std::set<std::string> defaults;
  for (const wire::Tensor& tensor : graph.initializer()) defaults.insert(tensor.name());
  for (const wire::SparseTensor& tensor : graph.sparse_initializer()) defaults.insert(tensor.values().name());

  Json json{{"producer_name", model->producer_name()},
            {"domain", model->domain()},
            {"description", model->doc_string()},
            {"version", model->model_version()},
            {"graph_name", graph.name()},
            {"graph_description", graph.doc_string()},
            {"metadata", Json::object()},
            {"inputs", arguments_of(graph.input(), defaults)},
            {"outputs", arguments_of(graph.output(), {})}};
  for (const wire::Tensor::Entry& entry : model->metadata_props()) json["metadata"][entry.key()] = entry.value();
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace gmill::onnx

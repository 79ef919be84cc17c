// The C API of graphmill/model.h.
#include <algorithm>

#include "compiler/api/graph_layers.hpp"
#include "compiler/compile.hpp"
#include "compiler/coreml/import.hpp"
#include "compiler/onnx/description.hpp"
#include "compiler/onnx/model.hpp"
#include "graphmill/model.h"
#include "runtime/api/guard.hpp"

using namespace gmill;

namespace {

std::vector<const char*> c_strings(const std::vector<std::string>& names) {
  std::vector<const char*> texts(names.size());
  std::ranges::transform(names, texts.begin(), &std::string::c_str);
  return texts;
}

void tell(const std::vector<Layer>& layers, gmill_layer_fn callback, void* user) {
  for (const Layer& layer : layers) {
    const std::vector<const char*> inputs = c_strings(layer.inputs), outputs = c_strings(layer.outputs);
    const gmill_layer told{sizeof told,   layer.name.c_str(), layer.operation.c_str(), inputs.size(),
                           inputs.data(), outputs.size(),     outputs.data()};
    callback(user, &told);
  }
}

}  // namespace

gmill_status gmill_model_list_layers(const char* path, const char* function, const gmill_compile_options* options,
                                     gmill_layer_fn callback, void* user) {
  return guard([&] {
    required(callback, "callback");
    if (!required(path, "path")) fail(GMILL_IO_ERROR, "cannot open '': the path is empty");
    const std::vector<Source> sources = import_model({path}, function, options ? *options : gmill_compile_options{});
    if (sources.size() != 1) fail(GMILL_INVALID_ARGUMENT, "the model has several functions, so name one");
    tell(sources[0].layers, callback, user);
  });
}

gmill_status gmill_graph_list_layers(const gmill_graph* graph, const char* function, gmill_layer_fn callback,
                                     void* user) {
  return guard([&] {
    required(callback, "callback");
    tell(graph_layers(graph, function ? function : ""), callback, user);
  });
}

gmill_status gmill_model_describe(const char* path, const void* data, size_t size, gmill_text_fn callback, void* user) {
  return guard([&] {
    required(callback, "callback");
    const ModelFile model =
        path ? ModelFile{path} : ModelFile{{}, {&required(static_cast<const std::byte*>(data), "data"), size}};
    callback(user, is_coreml(model) ? "{}" : onnx::description_of(model).c_str());
  });
}

gmill_status gmill_model_read_onnx_tensor(const void* data, size_t size, gmill_tensor_fn callback, void* user) {
  return guard([&] {
    required(callback, "callback");
    const auto [name, weight] = onnx::read_tensor({&required(static_cast<const std::byte*>(data), "data"), size});
    const Shape& shape = weight->type.shape;
    if (shape.size() > GMILL_MAX_RANK)
      fail(GMILL_UNSUPPORTED, "the tensor has ", shape.size(), " axes; the most is ", GMILL_MAX_RANK);
    gmill_tensor tensor{.type = to_public(weight->type.dtype),
                        .rank = shape.size(),
                        .data = const_cast<std::byte*>(weight->bytes.data()),
                        .size = weight->bytes.size(),
                        .name = name.c_str()};
    std::ranges::transform(shape, tensor.shape, &Dim::value);
    callback(user, &tensor);
  });
}

#include "tools/common/compiler.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include "graphmill/model.h"

namespace gmill::tools {
namespace {

void* loaded(void* address) {
  if (!address) throw Failure(GMILL_IO_ERROR, std::string("cannot load the compiler: ") + dlerror());
  return address;
}

#define GMILL_FIND(function) reinterpret_cast<decltype(&(function))>(find_function(#function))

using OptionsHandle = std::unique_ptr<gmill_compile_options, decltype(&gmill_compile_options_destroy)>;

OptionsHandle make_options(const std::optional<std::string>& output_path) {
  gmill_compile_options* options = nullptr;
  check(GMILL_FIND(gmill_compile_options_make)(&options));
  OptionsHandle owner(options, GMILL_FIND(gmill_compile_options_destroy));
  if (output_path) check(GMILL_FIND(gmill_compile_options_set_output_path)(options, output_path->c_str()));
  return owner;
}

// `action` is what cannot be done with any other name.
template <class Value>
Value chosen(const char* action, const std::string& name,
             std::initializer_list<std::pair<const char*, Value>> choices) {
  std::string names;
  for (const auto& choice : choices) {
    if (name == choice.first) return choice.second;
    names += (names.empty() ? "" : &choice + 1 == choices.end() ? " and " : ", ") + std::string(choice.first);
  }
  throw Failure(GMILL_INVALID_ARGUMENT, std::string("cannot ") + action + " '" + name + "'; the choices are " + names);
}

void set_choices(gmill_compile_options* options, const CompileRequest& request) {
  const auto preference = chosen<gmill_optimization>(
      "optimize for", request.optimize,
      {{"speed", GMILL_OPTIMIZE_SPEED}, {"size", GMILL_OPTIMIZE_SIZE}, {"none", GMILL_OPTIMIZE_NONE}});
  const auto storage =
      chosen<gmill_type>("store intermediates as", request.intermediates,
                         {{"float32", GMILL_FLOAT32}, {"float16", GMILL_FLOAT16}, {"bfloat16", GMILL_BFLOAT16}});
  const auto target = chosen<gmill_target_system>("target", request.target,
                                                  {{"generic", GMILL_TARGET_GENERIC},
                                                   {"sse4.2", GMILL_TARGET_SSE42},
                                                   {"avx2", GMILL_TARGET_AVX2},
                                                   {"avx512", GMILL_TARGET_AVX512},
                                                   {"neon", GMILL_TARGET_NEON}});
  const auto precision = chosen<gmill_precision>("compute in", request.precision,
                                                 {{"f32", GMILL_PRECISION_F32}, {"half", GMILL_PRECISION_HALF}});
  check(GMILL_FIND(gmill_compile_options_set_precision)(options, precision));
  for (const std::string& name : request.keep_float32)
    check(GMILL_FIND(gmill_compile_options_keep_float32)(options, name.c_str()));
  check(GMILL_FIND(gmill_compile_options_set_optimization_preference)(options, preference));
  check(GMILL_FIND(gmill_compile_options_set_intermediate_type)(options, storage));
  check(GMILL_FIND(gmill_compile_options_set_target_system)(options, target));
  check(GMILL_FIND(gmill_compile_options_set_generate_debug_info)(options, request.debug_info));
}

void keep_warning(gmill_message_level level, const char* message, const char* /*source*/, void* warnings) {
  if (level == GMILL_MESSAGE_WARNING) static_cast<std::vector<std::string>*>(warnings)->emplace_back(message);
}

OptionsHandle options_for(const CompileRequest& request) {
  OptionsHandle owner = make_options(request.output_path);
  gmill_compile_options* const options = owner.get();
  for (const auto& [input, min, max] : request.shapes) {
    check(
        GMILL_FIND(gmill_compile_options_set_input_shape)(options, input.c_str(), min.size(), min.data(), max.data()));
  }
  for (const gmill_tensor& pin : request.pins)
    check(GMILL_FIND(gmill_compile_options_pin_input)(options, pin.name, &pin));
  for (const std::string& name : request.outputs)
    check(GMILL_FIND(gmill_compile_options_add_output)(options, name.c_str()));
  for (const std::string& name : request.exports)
    check(GMILL_FIND(gmill_compile_options_export_tensor)(options, name.c_str()));
  for (const std::string& name : request.reloadable)
    check(GMILL_FIND(gmill_compile_options_add_reloadable)(options, name.c_str()));
  for (const auto& [output, input] : request.states)
    check(GMILL_FIND(gmill_compile_options_add_state)(options, output.c_str(), input.c_str()));
  for (const auto& [input, axis] : request.stream_axes)
    check(GMILL_FIND(gmill_compile_options_set_stream_axis)(options, input.c_str(), axis));
  set_choices(options, request);
  if (request.warnings)
    check(GMILL_FIND(gmill_compile_options_set_message_callback)(options, keep_warning, request.warnings));
  check(GMILL_FIND(gmill_compile_options_set_cancel_callback)(options, request.cancel, request.cancel_user));
  check(GMILL_FIND(gmill_compile_options_set_target_single_thread)(options, request.single_thread));
  return owner;
}

// Makes a call of the C API that hands items to `take`. No exception may cross that API, so one waits here.
template <class Item>
void receive(const std::function<void(const Item&)>& take, auto call) {
  std::exception_ptr failure;
  auto keep = [&](const Item& item) {
    try {
      take(item);
    } catch (...) {
      failure = std::current_exception();
    }
  };
  check(call([](void* user, const Item* item) { (*static_cast<decltype(keep)*>(user))(*item); }, &keep));
  if (failure) std::rethrow_exception(failure);
}

std::vector<Layer> receive_layers(auto call) {
  std::vector<Layer> layers;
  const auto take = [&](const gmill_layer& layer) {
    layers.push_back({layer.name,
                      layer.operation,
                      {layer.inputs, layer.inputs + layer.input_count},
                      {layer.outputs, layer.outputs + layer.output_count}});
  };
  receive<gmill_layer>(take, call);
  return layers;
}

}  // namespace

void* find_function(const char* name) {
  static void* const library = loaded(dlopen(GMILL_COMPILE_LIBRARY, RTLD_LAZY | RTLD_LOCAL));
  return loaded(dlsym(library, name));
}

void refuse_to_replace(const std::string& model, const std::string& output_path) {
  std::error_code missing;
  if (std::filesystem::equivalent(model, output_path, missing)) {
    throw Failure(GMILL_INVALID_ARGUMENT, "the graph would replace its model '" + model + "'; give it another name");
  }
}

GraphHandle compile(const CompileRequest& request) {
  if (request.output_path) refuse_to_replace(request.model, *request.output_path);
  const OptionsHandle owner = options_for(request);
  const gmill_compile_options* const options = owner.get();
  gmill_graph* graph = nullptr;
  if (const auto& builders = request.builders; !builders.empty()) {
    check(GMILL_FIND(gmill_compile_from_builders)(builders.size(), builders.data(), options, &graph));
    return GraphHandle(graph);
  }
  const auto& bytes = request.model_bytes;
  check(bytes ? GMILL_FIND(gmill_compile_from_memory)(bytes->data(), bytes->size(), nullptr, options, &graph)
              : GMILL_FIND(gmill_compile_from_file)(request.model.c_str(), nullptr, options, &graph));
  return GraphHandle(graph);
}

std::vector<Layer> list_layers(const CompileRequest& request, const std::string& function) {
  return receive_layers([&](gmill_layer_fn callback, void* user) {
    return GMILL_FIND(gmill_model_list_layers)(request.model.c_str(), name_or_null(function),
                                               options_for(request).get(), callback, user);
  });
}

std::vector<Layer> list_layers(const gmill_graph* graph, const std::string& function) {
  return receive_layers([&](gmill_layer_fn callback, void* user) {
    return GMILL_FIND(gmill_graph_list_layers)(graph, name_or_null(function), callback, user);
  });
}

std::string describe_model(const CompileRequest& request) {
  std::string text;
  const std::string_view bytes = request.model_bytes.value_or("");
  receive<char>([&](const char& first) { text = &first; },
                [&](gmill_text_fn callback, void* user) {
                  return GMILL_FIND(gmill_model_describe)(name_or_null(request.model), bytes.data(), bytes.size(),
                                                          callback, user);
                });
  return text;
}

void read_onnx_tensor(std::string_view bytes, const std::function<void(const gmill_tensor&)>& take) {
  receive(take, [&](gmill_tensor_fn callback, void* user) {
    return GMILL_FIND(gmill_model_read_onnx_tensor)(bytes.data(), bytes.size(), callback, user);
  });
}

GraphHandle combine(const std::vector<const gmill_graph*>& graphs, const std::vector<std::string>& names,
                    const std::optional<std::string>& output_path) {
  std::vector<const char*> texts(names.size());
  std::ranges::transform(names, texts.begin(), name_or_null);
  gmill_graph* graph = nullptr;
  check(GMILL_FIND(gmill_compile_from_graphs)(graphs.size(), graphs.data(), texts.data(),
                                              make_options(output_path).get(), &graph));
  return GraphHandle(graph);
}

}  // namespace gmill::tools

#include "tools/common/compiler.hpp"

#include <dlfcn.h>

#include <filesystem>

namespace gmill::tools {
namespace {

void* loaded(void* address) {
  if (!address) throw Failure(GMILL_IO_ERROR, std::string("cannot load the compiler: ") + dlerror());
  return address;
}

void* find_function(const char* name) {
  static void* const library = loaded(dlopen(GMILL_COMPILE_LIBRARY, RTLD_LAZY | RTLD_LOCAL));
  return loaded(dlsym(library, name));
}

#define GMILL_FIND(function) reinterpret_cast<decltype(&(function))>(find_function(#function))

gmill_optimization optimization_named(const std::string& name) {
  if (name == "speed") return GMILL_OPTIMIZE_SPEED;
  if (name == "size") return GMILL_OPTIMIZE_SIZE;
  if (name == "none") return GMILL_OPTIMIZE_NONE;
  throw Failure(GMILL_INVALID_ARGUMENT, "cannot optimize for '" + name + "'; the choices are speed, size and none");
}

void refuse_to_replace(const std::string& model, const std::string& output_path) {
  std::error_code missing;
  if (std::filesystem::equivalent(model, output_path, missing)) {
    throw Failure(GMILL_INVALID_ARGUMENT, "the graph would replace its model '" + model + "'; give it another name");
  }
}

}  // namespace

GraphHandle compile(const CompileRequest& request) {
  gmill_compile_options* options = nullptr;
  check(GMILL_FIND(gmill_compile_options_make)(&options));
  const std::unique_ptr<gmill_compile_options, decltype(&gmill_compile_options_destroy)> owner(
      options, GMILL_FIND(gmill_compile_options_destroy));

  if (request.output_path) {
    refuse_to_replace(request.model, *request.output_path);
    check(GMILL_FIND(gmill_compile_options_set_output_path)(options, request.output_path->c_str()));
  }
  for (const auto& [input, min, max] : request.shapes) {
    check(
        GMILL_FIND(gmill_compile_options_set_input_shape)(options, input.c_str(), min.size(), min.data(), max.data()));
  }
  for (const gmill_tensor& pin : request.pins)
    check(GMILL_FIND(gmill_compile_options_pin_input)(options, pin.name, &pin));
  for (const std::string& name : request.outputs)
    check(GMILL_FIND(gmill_compile_options_add_output)(options, name.c_str()));
  check(GMILL_FIND(gmill_compile_options_set_optimization_preference)(options, optimization_named(request.optimize)));
  check(GMILL_FIND(gmill_compile_options_set_target_single_thread)(options, request.single_thread));

  gmill_graph* graph = nullptr;
  check(GMILL_FIND(gmill_compile_from_file)(request.model.c_str(), nullptr, options, &graph));
  return GraphHandle(graph);
}

}  // namespace gmill::tools

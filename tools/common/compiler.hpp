// Compiles through libgraphmill-compile, which is loaded on first use: it brings Protocol Buffers and dozens of
// libraries behind that, whose loading would take longer than opening and running most graphs.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "graphmill/builder.h"
#include "tools/common/api.hpp"

namespace gmill::tools {

// The limits of an input's sizes, with GMILL_DYNAMIC where the model's own hold.
struct ShapeLimits {
  std::string input;
  std::vector<int64_t> min, max;
};

struct CompileRequest {
  std::string model;
  std::optional<std::string_view> model_bytes;  // In place of that path.
  std::vector<gmill_builder*> builders;         // In place of a model.
  std::optional<std::string> output_path;
  std::vector<ShapeLimits> shapes;
  std::vector<gmill_tensor> pins;  // Each under the name of its input.
  std::vector<std::string> outputs;
  std::string optimize = "speed";
  bool single_thread = false;
  std::vector<std::string> exports, reloadable;
  std::string intermediates = "float32", target = "generic";
  bool debug_info = true;
  std::vector<std::pair<std::string, std::string>> states;  // Each output, with the input that it feeds.
  std::map<std::string, int> stream_axes;
  std::string precision = "f32";
  std::vector<std::string> keep_float32;
  gmill_cancel_fn cancel = nullptr;
  void* cancel_user = nullptr;
  std::vector<std::string>* warnings = nullptr;  // Gets the compiler's.
};

// The address of a function of either library.
void* find_function(const char* name);

// Throws if the two paths lead to one file.
void refuse_to_replace(const std::string& model, const std::string& output_path);

GraphHandle compile(const CompileRequest& request);

// A gmill_layer that owns its text.
struct Layer {
  std::string name, operation;
  std::vector<std::string> inputs, outputs;
};

// Of the model at the request's path. No name means the only function.
std::vector<Layer> list_layers(const CompileRequest& request, const std::string& function);

// Of a compiled graph: its fused operators.
std::vector<Layer> list_layers(const gmill_graph* graph, const std::string& function);

// The JSON text of gmill_model_describe, for the request's path or bytes.
std::string describe_model(const CompileRequest& request);

// Gives `take` the tensor in the bytes of a .pb file.
void read_onnx_tensor(std::string_view bytes, const std::function<void(const gmill_tensor&)>& take);

// One graph with the functions of several. A name that is not empty is for the only function of its graph.
GraphHandle combine(const std::vector<const gmill_graph*>& graphs, const std::vector<std::string>& names,
                    const std::optional<std::string>& output_path);

}  // namespace gmill::tools

// What a caller asks of one compile.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "graphmill/compile.h"
#include "runtime/ir/tensor_type.hpp"
#include "runtime/messages.hpp"

namespace gmill {

struct StatePair {
  std::string output, input;
};

struct CompileOptions {
  std::string output_path;  // Empty keeps the graph in memory.
  int output_fd = -1;
  bool single_thread = false;
  gmill_target_system target = GMILL_TARGET_GENERIC;
  bool debug_info = true;
  gmill_type intermediate_type = GMILL_FLOAT32;
  gmill_precision precision = GMILL_PRECISION_F32;
  std::set<std::string> float32_layers;
  Messages messages;
  gmill_cancel_fn cancel = nullptr;
  void* cancel_user = nullptr;
  gmill_optimization optimization = GMILL_OPTIMIZE_SPEED;
  std::map<std::string, std::vector<Range>> shapes;           // By input. To be intersected with the model's own.
  std::map<std::string, std::shared_ptr<const Weight>> pins;  // By input. To be converted to its type.
  std::vector<std::string> outputs;                           // Empty means the model's own.
  std::vector<std::string> exports;                           // More outputs, after those.
  std::vector<std::string> reloadable;                        // Names of weights.
  std::vector<StatePair> states;
  std::map<std::string, int> stream_axes;  // By input.
  int64_t least_length = 0;                // Above 0, it is all that limits the stream axes.
};

}  // namespace gmill

struct gmill_compile_options : gmill::CompileOptions {};

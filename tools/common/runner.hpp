// A context with its arguments: what the command and the Python package both need in order to call a graph.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "graphmill/stream.h"
#include "tools/common/device.hpp"

namespace gmill::tools {

// The arguments of a graph as compiled. The names live as long as the graph or any of its contexts.
struct Signature {
  // No name means the only function.
  explicit Signature(const gmill_graph* graph, const std::string& function = "");

  // Throws for an unknown name, and lists the right ones.
  size_t find_input(std::string_view name) const;

  // These throw, and say what the input takes.
  [[noreturn]] void reject_input(size_t input, gmill_status status, const std::string& given) const;
  [[noreturn]] void report_missing(size_t input) const;

  std::string function;
  std::vector<gmill_tensor> inputs, outputs;
  std::vector<gmill_tensor> defaults;                       // The inputs, with their default sizes.
  std::vector<std::vector<gmill_tensor>> enumerated;        // For each input.
  std::vector<std::pair<const char*, const char*>> images;  // Arguments and their colour spaces.
  std::vector<const char*> class_labels;
};

// A gmill_step that owns its text.
struct Step {
  explicit Step(const gmill_step& step);

  std::string operation, kernel, result;
  std::vector<std::string> sources;
  uint64_t flops, weight_bytes, activation_bytes;
  double seconds;
};

// A call is: bind_input for each input, prepare, bind_output for any output, execute. While the shapes stay the same,
// none of that allocates, and execute alone repeats the call. One thread may use a runner at a time.
class Runner {
 public:
  // 0 threads means as many as the process may use.
  Runner(const gmill_graph* graph, size_t threads, const std::string& function = "");

  const Signature& signature() const { return signature_; }

  // `data` is row-major, of the input's type, and stays valid until execute returns.
  void bind_input(size_t input, std::span<const int64_t> shape, void* data, size_t size);

  // Applies the inputs' shapes. Returns whether they settle the outputs' shapes.
  bool prepare();

  // For settled shapes only. An output that is not bound lies in the context's memory until the next call.
  void bind_output(size_t output, void* data, size_t size);

  void execute();

  // Its shape is right after prepare if that settled it, and otherwise after execute. Its data is set by execute.
  const gmill_tensor& output(size_t output) const { return outputs_[output]; }

  // "auto", "none" or "onednn": see docs/backends.md.
  void set_backend(const std::string& name);
  void set_device(const DeviceChoice& device);
  const std::string& device() const { return device_; }

  void set_cancel_callback(gmill_cancel_fn callback, void* user) {
    check(gmill_context_set_cancel_callback(context_.get(), callback, user));
  }
  void set_profiling(bool enabled) { check(gmill_context_set_profiling(context_.get(), enabled)); }
  void check_finite(bool enabled) { check(gmill_context_enable_nan_and_inf_checks(context_.get(), enabled)); }
  std::vector<Step> steps();
  size_t workspace_size() const;
  size_t thread_count() const;

 private:
  const char* function() const { return name_or_null(signature_.function); }
  void read_output_shapes();

  Signature signature_;
  ContextHandle context_;
  std::string device_ = "cpu";
  std::vector<std::array<int64_t, GMILL_MAX_RANK>> input_shapes_;
  std::vector<gmill_tensor> outputs_;
  std::vector<gmill_argument> bound_, arguments_;  // Outputs, then inputs. Executing writes to the second copy.
  bool prepared_ = false;
  bool settled_ = false;
};

}  // namespace gmill::tools

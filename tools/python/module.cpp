// graphmill._core: the classes and functions that graphmill/__init__.py presents.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>

#include "tools/common/compiler.hpp"
#include "tools/python/buffers.hpp"
#include "tools/python/context.hpp"
#include "tools/python/stream.hpp"

namespace gmill::tools {
namespace {

using namespace nb::literals;

struct Graph {
  GraphHandle handle;
};

using Sizes = std::vector<int64_t>;

// Paths come as bytes, since a file's name need not be valid text.
std::string path_from(const nb::bytes& path) {
  std::string text(path.c_str(), path.size());
  if (text.find('\0') != std::string::npos) throw nb::value_error("a path cannot hold a null byte");
  return text;
}

void raise_failure(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Failure& failure) {
    if (PyErr_Occurred()) return;  // A signal handler raised, and so cancelled the call.
    const nb::object types = nb::module_::import_("graphmill.errors").attr("BY_STATUS");
    const nb::object type = types[nb::int_(static_cast<int>(failure.status()))];
    PyErr_Format(type.ptr(), "%s", failure.what());
  }
}

// `action` is what a message says cannot be done.
gmill_tensor named_tensor(const char* action, const std::string& name, const DenseArray& array) {
  const std::optional<gmill_type> type = array.type();
  if (!type || array.shape().size() > GMILL_MAX_RANK) {
    throw Failure(GMILL_INVALID_ARGUMENT, std::string("cannot ") + action + " '" + name + "' to an array of " +
                                              array.dtype_name() + " " + shape_text(array.shape()) +
                                              "; it takes real numbers, on up to " + std::to_string(GMILL_MAX_RANK) +
                                              " axes");
  }
  gmill_tensor tensor{
      .type = *type, .rank = array.shape().size(), .data = array.data(), .size = array.size(), .name = name.c_str()};
  std::ranges::copy(array.shape(), tensor.shape);
  return tensor;
}

void set_model(CompileRequest& request, const nb::bytes& model, bool is_path) {
  if (is_path) request.model = path_from(model);
  if (!is_path) request.model_bytes = {model.c_str(), model.size()};
}

std::string model_description(const nb::bytes& model, bool is_path) {
  CompileRequest request;
  set_model(request, model, is_path);
  const nb::gil_scoped_release released;
  return describe_model(request);
}

GraphHandle compile_without_gil(CompileRequest request) {
  SignalWatch signals;
  request.cancel = SignalWatch::poll;
  request.cancel_user = &signals;
  const nb::gil_scoped_release released;
  return compile(request);
}

// Returns the warnings too, as bytes, since they may quote a name that is not valid text.
nb::tuple compile_model(const nb::bytes& model, bool is_path, const std::vector<uintptr_t>& builders,
                        const std::optional<nb::bytes>& output,
                        const std::vector<std::tuple<std::string, Sizes, Sizes>>& shapes,
                        const std::vector<std::tuple<std::string, nb::object>>& pins,
                        const std::vector<std::string>& outputs, const std::string& optimize, bool single_thread,
                        const std::vector<std::string>& exports, const std::vector<std::string>& reloadable,
                        const std::string& intermediates, const std::string& target, bool debug_info,
                        const std::vector<std::pair<std::string, std::string>>& states,
                        const std::map<std::string, int>& stream_axes, const std::string& precision,
                        const std::vector<std::string>& keep_float32) {
  CompileRequest request{.outputs = outputs,
                         .optimize = optimize,
                         .single_thread = single_thread,
                         .exports = exports,
                         .reloadable = reloadable,
                         .intermediates = intermediates,
                         .target = target,
                         .debug_info = debug_info,
                         .states = states,
                         .stream_axes = stream_axes,
                         .precision = precision,
                         .keep_float32 = keep_float32};
  set_model(request, model, is_path);
  for (const uintptr_t builder : builders) request.builders.push_back(std::bit_cast<gmill_builder*>(builder));
  if (output) request.output_path = path_from(*output);
  for (const auto& [input, min, max] : shapes) request.shapes.push_back({input, min, max});
  std::vector<DenseArray> arrays;
  for (const auto& [input, value] : pins)
    request.pins.push_back(named_tensor("pin", input, arrays.emplace_back(value)));
  std::vector<std::string> warnings;
  request.warnings = &warnings;
  // Calls on a builder hold the GIL, which keeps other threads from changing it meanwhile.
  Graph graph{builders.empty() ? compile_without_gil(request) : compile(request)};
  nb::list texts;
  for (const std::string& warning : warnings) texts.append(nb::bytes(warning.data(), warning.size()));
  return nb::make_tuple(std::move(graph), texts);
}

Graph combine_graphs(const std::vector<const Graph*>& graphs, const std::vector<std::string>& names,
                     const std::optional<nb::bytes>& output) {
  std::vector<const gmill_graph*> handles(graphs.size());
  std::ranges::transform(graphs, handles.begin(),
                         [](const Graph* graph) { return graph ? graph->handle.get() : nullptr; });
  const auto path = output ? std::optional(path_from(*output)) : std::nullopt;
  const nb::gil_scoped_release released;
  return {combine(handles, names, path)};
}

Graph reload(const Graph& graph, const std::map<std::string, nb::object>& weights) {
  std::vector<DenseArray> arrays;
  std::vector<gmill_tensor> tensors;
  tensors.reserve(weights.size());
  for (const auto& [name, value] : weights) tensors.push_back(named_tensor("set", name, arrays.emplace_back(value)));
  gmill_graph* reloaded = nullptr;
  const nb::gil_scoped_release released;
  check(gmill_graph_reload(graph.handle.get(), tensors.size(), tensors.data(), &reloaded));
  return {GraphHandle(reloaded)};
}

std::vector<gmill_tensor> reloadable_weights(const Graph& graph) {
  size_t count = 0;
  check(gmill_graph_get_reloadable_count(graph.handle.get(), &count));
  std::vector<gmill_tensor> weights(count);
  for (size_t i = 0; i < count; ++i) check(gmill_graph_get_reloadable(graph.handle.get(), i, &weights[i]));
  return weights;
}

uint32_t open_flags(bool verify_weights) { return verify_weights ? 0 : GMILL_OPEN_SKIP_WEIGHT_CHECKSUM; }

Graph load_graph(const nb::bytes& path, bool verify_weights) {
  const std::string name = path_from(path);
  const nb::gil_scoped_release released;
  return {open_graph(name, open_flags(verify_weights))};
}

int export_file(PyObject* graph, Py_buffer* view, int flags) {
  if (!nb::inst_ready(graph)) return PyErr_BadArgument() - 1;
  const auto bytes = file_bytes(nb::inst_ptr<Graph>(graph)->handle.get());
  return PyBuffer_FillInfo(view, graph, const_cast<std::byte*>(bytes.data()), std::ssize(bytes), 1, flags);
}

nb::list describe(const std::vector<gmill_tensor>& tensors) {
  const nb::object argument = nb::module_::import_("graphmill.records").attr("Argument");
  nb::list arguments;
  for (const gmill_tensor& tensor : tensors) {
    nb::list shape;
    for (int64_t size : shape_of(tensor)) shape.append(size == GMILL_DYNAMIC ? nb::none() : nb::cast(size));
    arguments.append(argument(tensor.name, dtype_of(tensor.type), nb::tuple(shape)));
  }
  return arguments;
}

nb::object declarations(const Graph& graph, const std::optional<std::string>& function) {
  const Signature signature(graph.handle.get(), function.value_or(""));
  const auto sizes = [](const gmill_tensor& tensor) { return nb::object(describe({tensor})[0].attr("shape")); };
  nb::dict defaults, enumerated, images;
  for (const auto& [name, space] : signature.images) images[name] = space;
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    const gmill_tensor& usual = signature.defaults[i];
    if (std::ranges::count(shape_of(usual), GMILL_DYNAMIC) == 0) defaults[usual.name] = sizes(usual);
    nb::list shapes;
    for (const gmill_tensor& one : signature.enumerated[i]) shapes.append(sizes(one));
    if (!shapes.empty()) enumerated[usual.name] = shapes;
  }
  const std::vector<std::string> labels(signature.class_labels.begin(), signature.class_labels.end());
  return nb::module_::import_("graphmill.records").attr("Declarations")(defaults, enumerated, images, labels);
}

nb::list describe(const std::vector<Step>& steps) {
  const nb::object record = nb::module_::import_("graphmill.records").attr("Step");
  nb::list records;
  for (const Step& step : steps) {
    records.append(record(step.operation, step.kernel, step.result, step.sources, step.flops, step.weight_bytes,
                          step.activation_bytes, step.seconds));
  }
  return records;
}

nb::list describe_devices() {
  const nb::object record = nb::module_::import_("graphmill.records").attr("Device");
  nb::list records;
  for (const gmill_gpu_info& device : list_devices())
    records.append(record(device.name, device.kind, device.api, device.description));
  return records;
}

void define_graph(nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(export_file)}, {}};
  nb::class_<Graph>(module, "Graph", "A compiled model. It is immutable, and any number of threads may share it.",
                    nb::type_slots(slots))
      .def("__reduce_ex__", reduce_graph)
      .def_prop_ro("inputs", [](const Graph& graph) { return describe(Signature(graph.handle.get()).inputs); })
      .def_prop_ro("outputs", [](const Graph& graph) { return describe(Signature(graph.handle.get()).outputs); })
      .def_prop_ro("functions", [](const Graph& graph) { return function_names(graph.handle.get()); })
      .def(
          "signature",
          [](const Graph& graph, const std::string& function) {
            const Signature signature(graph.handle.get(), function);
            return nb::make_tuple(describe(signature.inputs), describe(signature.outputs));
          },
          "function"_a, "The inputs and the outputs of one of several functions.")
      .def("declarations", declarations, "function"_a = nb::none(),
           "Default shapes, enumerated shapes, images and class labels.")
      .def_prop_ro("class_labels",
                   [](const Graph& graph) { return nb::object(declarations(graph, {}).attr("class_labels")); })
      .def_prop_ro("reloadable", [](const Graph& graph) { return describe(reloadable_weights(graph)); })
      .def("reload", reload, "weights"_a, "A new graph, with other values for some of the reloadable weights.")
      .def(
          "__bytes__",
          [](const Graph& graph) {
            const auto bytes = file_bytes(graph.handle.get());
            return nb::bytes(bytes.data(), bytes.size());
          },
          "The contents of the graph file.")
      .def(
          "context",
          [](const Graph& graph, size_t threads, const std::optional<std::string>& function, bool check_finite,
             const std::string& backend, const std::string& device, const std::string& storage) {
            return std::make_unique<Context>(graph.handle.get(), threads, function.value_or(""), check_finite, backend,
                                             DeviceChoice{device, storage});
          },
          "threads"_a = 0, nb::kw_only(), "function"_a = nb::none(), "check_finite"_a = false, "backend"_a = "auto",
          "device"_a = "cpu", "storage"_a = "float32",
          "Makes a context that runs on at most `threads` threads. 0 means all that the process may use.")
      .def(
          "stream",
          [](const Graph& graph, size_t threads, const std::optional<std::string>& function, bool fixed_latency,
             const std::optional<std::map<std::string, nb::object>>& initial_states,
             const std::optional<Stream::Shapes>& shapes, std::optional<int64_t> capacity, const std::string& device,
             const std::string& storage) {
            return std::make_unique<Stream>(graph.handle.get(), threads, function.value_or(""), fixed_latency,
                                            shapes.value_or(Stream::Shapes()), capacity.value_or(0),
                                            initial_states.value_or(std::map<std::string, nb::object>()),
                                            DeviceChoice{device, storage});
          },
          "threads"_a = 0, nb::kw_only(), "function"_a = nb::none(), "fixed_latency"_a = false,
          "initial_states"_a = nb::none(), "shapes"_a = nb::none(), "capacity"_a = nb::none(), "device"_a = "cpu",
          "storage"_a = "float32",
          "Makes a stream of a graph that was compiled with `states` or `stream_axes`. It grows to suit what it is "
          "pushed, unless `shapes` and `capacity` have prepared it for that already.");
}

nb::dict describe_timings(const Stream& stream) {
  const nb::object record = nb::module_::import_("graphmill.records").attr("Timing");
  const nb::object fraction = nb::module_::import_("fractions").attr("Fraction");
  nb::dict all;
  for (const gmill_stream_timing& timing : stream.streamer().timings()) {
    const nb::object field = timing.receptive_field == GMILL_DYNAMIC ? nb::none() : nb::cast(timing.receptive_field);
    all[stream.streamer().signature().outputs[all.size()].name] =
        record(timing.axis, fraction(timing.frames_out, timing.frames_in), timing.delay, timing.lookahead, field);
  }
  return all;
}

void define_stream(nb::module_& module) {
  nb::class_<Stream>(module, "Stream", "A graph that runs on a signal as it arrives, and all that it remembers.")
      .def("push", &Stream::push, "inputs"_a, "Takes the next chunk, and gives the frames that are now determined.")
      .def("flush", &Stream::flush, "Ends the input, and gives the rest of the output.")
      .def(
          "profile", [](Stream& stream, nb::handle inputs) { return describe(stream.profile(inputs)); }, "inputs"_a,
          "Pushes, and returns the steps with their times in place of the outputs.")
      .def("settle", &Stream::settle, "silence"_a = nb::none(), "repeats"_a = 0,
           "Makes the state after a long silence the starting state. Inputs that are not given are zeros.")
      .def("reset", &Stream::reset, "lane"_a = nb::none(), "Starts again, for all of the batch or for one lane.")
      .def("snapshot", &Stream::snapshot, "The state, for `restore`.")
      .def("restore", &Stream::restore, "snapshot"_a, "Takes on the state of a stream of the same graph.")
      .def_prop_ro("states", &Stream::states, "Copies of the states, by name.")
      .def_prop_ro("timings", describe_timings, "How each output of an automatic stream follows time.")
      .def_prop_ro("inputs", [](const Stream& stream) { return describe(stream.streamer().signature().inputs); })
      .def_prop_ro("outputs", [](const Stream& stream) { return describe(stream.streamer().signature().outputs); });
}

void define_context(nb::module_& module) {
  nb::class_<Context>(module, "Context", "The workspace and threads that a graph runs on.")
      .def("run", &Context::run, "inputs"_a, "Maps the inputs, by name, to new arrays for the outputs, by name.")
      .def(
          "profile", [](Context& context, nb::handle inputs) { return describe(context.profile(inputs)); }, "inputs"_a,
          "Runs once, and returns the steps with their times.")
      .def(
          "steps", [](Context& context) { return describe(context.steps()); },
          "The kernel calls that make up a run, with sizes for the latest shapes.")
      .def_prop_rw("cancelled", &Context::is_cancelled, &Context::set_cancelled,
                   "While it is true, runs raise CancelledError. Another thread may set it to stop a run.")
      .def_prop_ro("threads", &Context::thread_count, "The most threads that a run uses.")
      .def_prop_ro("workspace_size", &Context::workspace_size, "The bytes of scratch memory for the latest shapes.");
}

}  // namespace
}  // namespace gmill::tools

NB_MODULE(_core, module) {
  using namespace gmill::tools;
  import_numpy();
  find_main_thread();
  nb::set_leak_warnings(false);  // A daemon thread may rightly hold a context when the interpreter ends.
  nb::register_exception_translator(raise_failure);
  define_context(module);
  define_stream(module);
  define_graph(module);
  module.def("compile", compile_model, "model"_a, "is_path"_a, "builders"_a, "output"_a.none(), "shapes"_a, "pins"_a,
             "outputs"_a, "optimize"_a, "single_thread"_a, "exports"_a, "reloadable"_a, "intermediates"_a, "target"_a,
             "debug_info"_a, "states"_a, "stream_axes"_a, "precision"_a, "keep_float32"_a);
  module.def("combine", combine_graphs, "graphs"_a, "names"_a, "output"_a.none());
  module.def("describe", model_description);
  module.def("devices", describe_devices, "The CPU, and then the GPUs.");
  module.def("load", load_graph);
  module.def("load_buffer", [](nb::handle buffer, bool verify_weights) {
    return Graph{open_buffer(buffer, open_flags(verify_weights))};
  });
  module.def("find_function", [](const char* name) { return std::bit_cast<uintptr_t>(find_function(name)); });
  module.def("instruction_set", instruction_set, "The instruction set of the kernels in this process.");
  module.def(
      "set_memory_limit", [](std::optional<size_t> size) { gmill_set_memory_limit(size.value_or(SIZE_MAX)); },
      "size"_a.none(), "Caps the bytes that Graphmill holds in this process. None is no cap.");
  module.def("memory_in_use", gmill_memory_in_use, "The bytes that count towards the cap now.");
  module.attr("__version__") = gmill_version();
}

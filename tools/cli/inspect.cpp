#include <algorithm>
#include <nlohmann/json.hpp>

#include "tools/cli/call.hpp"
#include "tools/cli/drawing.hpp"
#include "tools/cli/source.hpp"
#include "tools/cli/streaming_advice.hpp"
#include "tools/cli/syntax.hpp"
#include "tools/cli/text.hpp"
#include "tools/common/streamer.hpp"

namespace gmill::tools {
namespace {

Json report_arguments(const char* title, const std::vector<gmill_tensor>& arguments) {
  Json json = Json::array();
  std::vector<Row> rows;
  for (const gmill_tensor& argument : arguments) {
    rows.push_back({argument.name, type_text(argument.type, shape_of(argument))});
    json.push_back(tensor_json(argument.name, argument.type, shape_of(argument)));
  }
  say("%s\n", title);
  print_table(rows, "ll");
  return json;
}

void report_declarations(const Signature& signature, Json& json) {
  std::vector<Row> rows;
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    const gmill_tensor& usual = signature.defaults[i];
    if (!std::ranges::equal(shape_of(usual), shape_of(signature.inputs[i]))) {
      rows.push_back({usual.name, shape_text(shape_of(usual)), "default"});
      json["inputs"][i]["default_shape"] = shape_json(shape_of(usual));
    }
    for (const gmill_tensor& one : signature.enumerated[i]) {
      rows.push_back({one.name, shape_text(shape_of(one)), "enumerated"});
      json["inputs"][i]["enumerated_shapes"].push_back(shape_json(shape_of(one)));
    }
  }
  if (!rows.empty()) say("Shapes\n");
  print_table(rows, "lll");

  rows.clear();
  for (const auto& [name, space] : signature.images) {
    rows.push_back({name, space});
    json["images"][name] = space;
  }
  if (!rows.empty()) say("Images\n");
  print_table(rows, "ll");

  rows.clear();
  for (const char* label : signature.class_labels) rows.push_back({std::to_string(rows.size()), label});
  if (!rows.empty()) say("Class labels\n");
  if (!rows.empty()) json["class_labels"] = signature.class_labels;
  print_table(rows, "rl");
}

Json report_steps(const std::vector<Step>& steps) {
  Json json = Json::array();
  std::vector<Row> rows{{"Step", "Operation", "Kernel", "Result", "Arithmetic", "Weights", "Nodes"}};
  for (const Step& step : steps) {
    rows.push_back({std::to_string(rows.size() - 1), step.operation, step.kernel, step.result,
                    quantity_text(static_cast<double>(step.flops), "FLOP"),
                    quantity_text(static_cast<double>(step.weight_bytes), "B"), sources_text(step)});
    json.push_back(step_json(step));
  }
  say("Steps\n");
  print_table(rows, "rlllrrl");
  return json;
}

bool is_free(const std::vector<int64_t>& shape) { return std::ranges::count(shape, GMILL_DYNAMIC) > 0; }

// Returns whether there were shapes enough to prepare for.
bool prepare(Runner& runner, const SourceOptions& source) {
  const auto shapes = known_shapes(runner.signature(), source);
  if (std::ranges::any_of(shapes, is_free)) return false;
  for (size_t i = 0; i < shapes.size(); ++i) runner.bind_input(i, shapes[i], nullptr, 0);
  runner.prepare();
  return true;
}

// What stands in the way of the guarantee for a host that prepares a context or a stream, or nothing.
std::string real_time_obstacle(const gmill_graph* graph, const Signature& signature, const SourceOptions& source,
                               const DeviceChoice& device) {
  const char* const function = name_or_null(signature.function);
  gmill_context* context = nullptr;
  check(gmill_context_make(graph, &context));
  const ContextHandle owner(context);
  // Only such a graph refuses a second thread. For any other, preparing would take memory and change nothing.
  if (gmill_context_set_thread_count(context, 2) == GMILL_OK) return "it needs --single-thread";
  check(gmill_context_set_device(context, device.open(), device.flags()));

  auto sizes = known_shapes(signature, source);
  const char* obstacle = nullptr;
  bool can_stream = false;
  check(gmill_graph_can_stream(graph, function, &can_stream));
  if (can_stream) {
    Streamer streamer(graph, signature.function, 1, false, device);
    std::vector<gmill_tensor> bounds = streamer.bounds();
    for (gmill_tensor& bound : bounds) {
      const std::vector<int64_t>& shape = sizes[signature.find_input(bound.name)];
      if (!is_free(shape)) std::ranges::copy(shape, bound.shape);
    }
    streamer.prepare(bounds);
    check(gmill_stream_get_real_time_guarantee(streamer.handle(), nullptr, &obstacle));
  } else {
    std::vector<gmill_shape> bounds(signature.outputs.size());
    for (auto& shape : sizes) bounds.push_back({shape.size(), shape.data()});
    const bool is_fixed = std::ranges::none_of(sizes, is_free);
    check(gmill_context_prepare(context, function, is_fixed ? bounds.size() : 0, bounds.data(), 0));
    check(gmill_context_get_real_time_guarantee(context, function, nullptr, &obstacle));
  }
  return obstacle ? obstacle : "";
}

Row report_real_time(const gmill_graph* graph, const Signature& signature, const SourceOptions& source,
                     const DeviceChoice& device, Json& json) {
  try {
    const std::string obstacle = real_time_obstacle(graph, signature, source, device);
    json = {{"holds", obstacle.empty()}, {"reason", obstacle.empty() ? Json() : Json(obstacle)}};
    return {"Real time", obstacle.empty() ? "guaranteed, once prepared" : "no guarantee: " + obstacle};
  } catch (const Failure& failure) {
    if (failure.status() != GMILL_INVALID_SHAPE) throw;
    json = {{"holds", nullptr}, {"reason", failure.what()}};
    return {"Real time", std::string("depends on the bounds that --shape gives: ") + failure.what()};
  }
}

Json report_function(const gmill_graph* graph, const std::string& function, const SourceOptions& source,
                     const DeviceChoice& device, const std::string& dot_path) {
  Runner runner(graph, 1, function);
  runner.set_device(device);
  const Signature& signature = runner.signature();
  const bool sized = prepare(runner, source);
  const std::vector<Step> steps = runner.steps();

  Json json{{"name", function}};
  json["inputs"] = report_arguments("Inputs", signature.inputs);
  json["outputs"] = report_arguments("Outputs", signature.outputs);
  report_declarations(signature, json);
  report_streaming(graph, signature, json);
  json["steps"] = report_steps(steps);

  std::vector<Row> totals{{"File", quantity_text(static_cast<double>(file_bytes(graph).size()), "B")}};
  if (sized) {
    uint64_t flops = 0;
    for (const Step& step : steps) flops += step.flops;
    totals.push_back({"Workspace", quantity_text(static_cast<double>(runner.workspace_size()), "B")});
    totals.push_back({"Arithmetic", quantity_text(static_cast<double>(flops), "FLOP")});
    json["workspace_bytes"] = runner.workspace_size();
    json["flops"] = flops;
  }
  totals.push_back(report_real_time(graph, signature, source, device, json["real_time"]));
  say("Totals\n");
  print_table(totals, "ll");
  if (!sized) say("Fix the inputs' sizes with --shape to see the workspace and the arithmetic.\n");
  if (!dot_path.empty()) {
    const std::string drawing = names_a_model(source.path) ? dot_text(signature, layers_of(source), steps)
                                                           : dot_text(signature, list_layers(graph, function), {});
    write_text(dot_path, drawing, source.path);
    say("Wrote %s\n", dot_path.c_str());
  }
  return json;
}

}  // namespace

Json devices_command() {
  Json devices = Json::array();
  std::vector<Row> rows{{"Device", "Kind", "Through", "Description"}};
  for (const gmill_gpu_info& device : list_devices()) {
    const Row& row = rows.emplace_back(Row{device.name, device.kind, device.api, device.description});
    devices.push_back({{"name", row[0]}, {"kind", row[1]}, {"api", row[2]}, {"description", row[3]}});
  }
  print_table(rows, "llll");
  return {{"devices", devices}};
}

Json inspect_command(const SourceOptions& source, const DeviceChoice& device, const std::string& dot_path) {
  const GraphHandle graph = open_source(source);
  const auto names = source.function.empty() ? function_names(graph.get()) : std::vector{source.function};
  if (!dot_path.empty() && names.size() > 1) throw UsageError("--dot draws one function, so name it with --function");
  Json functions = Json::array();
  for (const std::string& name : names) {
    if (names.size() > 1) say("%sFunction %s\n", name == names[0] ? "" : "\n", name.c_str());
    functions.push_back(report_function(graph.get(), name, source, device, dot_path));
  }
  return {{"graph_bytes", file_bytes(graph.get()).size()}, {"functions", functions}};
}

}  // namespace gmill::tools

// graphmill check: compares a graph's results with expected ones, or with those of a plainer form of its model.
#include <algorithm>
#include <array>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "runtime/spelling.hpp"
#include "tools/cli/divergence.hpp"
#include "tools/cli/source.hpp"
#include "tools/cli/syntax.hpp"
#include "tools/cli/text.hpp"

namespace gmill::tools {
namespace {

namespace fs = std::filesystem;

std::string error_text(double error) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), error == 0 ? "%.0f" : "%.1e", error);
  return text.data();
}

bool has(const std::vector<gmill_tensor>& arguments, const std::string& name) {
  return std::ranges::count(arguments, name, &gmill_tensor::name) > 0;
}

// A folder that holds ONNX's test_data_set_0 and so on stands for all of them.
std::vector<std::string> data_sets(const std::vector<std::string>& paths) {
  std::vector<std::string> sets;
  for (const std::string& path : paths) {
    std::vector<std::string> inner;
    std::error_code no_folder;
    for (const fs::directory_entry& entry : fs::directory_iterator(path, no_folder)) {
      if (entry.path().filename().string().starts_with("test_data_set_")) inner.push_back(entry.path());
    }
    std::ranges::sort(inner);
    if (inner.empty()) inner.push_back(path);
    sets.insert(sets.end(), inner.begin(), inner.end());
  }
  return sets;
}

bool is_narrow(const SourceOptions& source) {
  return source.precision == "half" || source.intermediates.ends_with("16");
}

Form plain_form(SourceOptions source, const std::string& against) {
  source.precision = source.intermediates = "";
  source.keep_float32 = {};
  if (against == "unoptimized") source.optimize = "none";
  return {source, "none"};
}

class Checker {
 public:
  Checker(const SourceOptions& source, const CallOptions& call, const CheckOptions& options)
      : form_{source, call.backend, call.device},
        plain_(plain_form(source, options.against)),
        plain_name_("the " + options.against + " form"),
        tolerance_{options.tolerance, is_narrow(source) || call.device.flags() != 0},
        graph_(open_source(source)) {}

  bool agrees(const CallOptions& options, const std::vector<std::string>& expectations, Json& json) const {
    const Call call(graph_.get(), form_.source, options);
    json["random_inputs"] = call.report_random_inputs();
    const NamedArrays expected = expectations.empty() ? plain_.run(call) : read_expected(call, expectations);
    const std::vector<std::string> wrong = compare(results_for(call, expected), expected, json["tensors"]);
    if (wrong.empty()) return true;
    if (!names_a_model(form_.source.path)) {
      say("To find the layer that diverges, check the model in place of its graph file.\n");
      return false;
    }
    // The verdict stands even if another form cannot be compiled.
    try {
      explain(call, wrong, json);
    } catch (const Failure& failure) {
      say("The search for the layer that diverges failed: %s\n", failure.what());
    }
    return false;
  }

 private:
  // One file may hold both the inputs and the results.
  NamedArrays read_expected(const Call& call, const std::vector<std::string>& expectations) const {
    const Signature& signature = call.runner().signature();
    const auto is_given = [&](const NamedArray& each) {
      const auto pins = [&](const std::string& pin) { return pin.starts_with(each.name + "="); };
      return !has(signature.outputs, each.name) &&
             (has(signature.inputs, each.name) || std::ranges::any_of(form_.source.pins, pins));
    };
    NamedArrays expected;
    for (const std::string& text : expectations) {
      NamedArrays arrays = parse_arrays(text, signature.outputs, "output");
      std::erase_if(arrays, is_given);
      if (arrays.empty()) throw Failure(GMILL_INVALID_ARGUMENT, "'" + text + "' holds no expected result");
      std::ranges::move(arrays, std::back_inserter(expected));
    }
    return expected;
  }

  // The outputs come from the graph as it is, and whatever else is expected from a second compile.
  NamedArrays results_for(const Call& call, const NamedArrays& expected) const {
    std::vector<std::string> inner;
    for (const NamedArray& each : expected) {
      if (!has(call.runner().signature().outputs, each.name)) inner.push_back(each.name);
    }
    NamedArrays results = call.outputs();
    if (inner.empty()) return results;
    if (!names_a_model(form_.source.path))
      throw Failure(GMILL_INVALID_ARGUMENT,
                    "the graph has no output '" + inner[0] + "'" + suggestion(inner[0], results, &NamedArray::name));
    NamedArrays wider = form_.run(call, inner);
    std::ranges::move(std::span(wider).subspan(results.size()), std::back_inserter(results));
    return results;
  }

  // Prints a row for each, and returns the names of those that differ.
  std::vector<std::string> compare(const NamedArrays& results, const NamedArrays& expected, Json& json) const {
    std::vector<Row> rows{{"Tensor", "Error", "Allowed", "", "Worst element"}};
    std::vector<std::string> wrong;
    for (const auto& [name, array] : results) {
      if (std::ranges::count(expected, name, &NamedArray::name) == 0) rows.push_back({name, "-", "-", "not checked"});
      for (const NamedArray& wanted : expected) {
        if (wanted.name != name) continue;
        const Difference difference(array, wanted.array, tolerance_);
        rows.push_back({name, error_text(difference.error), error_text(difference.allowed),
                        difference.matters() ? "DIFFERS" : "agrees", difference.worst});
        json.push_back({{"name", name},
                        {"agrees", !difference.matters()},
                        {"error", difference.error},
                        {"allowed", difference.allowed},
                        {"worst", difference.worst}});
        if (difference.matters()) wrong.push_back(name);
      }
    }
    print_table(rows, "lrrll");
    return wrong;
  }

  void explain(const Call& call, const std::vector<std::string>& wrong, Json& json) const {
    const auto blame = [&](const Layer& layer, const std::string& tensor, const std::string& reference) {
      json["divergence"] = {
          {"layer", layer.name}, {"operation", layer.operation}, {"tensor", tensor}, {"from", reference}};
    };
    if (const std::optional<Divergence> found = find_divergence(form_, plain_, call, tolerance_)) {
      say("The first layer that diverges from %s is '%s' (%s).\n  '%s' is off by %s: %s\n", plain_name_.c_str(),
          found->layer.name.c_str(), found->layer.operation.c_str(), found->tensor.c_str(),
          error_text(found->difference.error).c_str(), found->difference.worst.c_str());
      blame(found->layer, found->tensor, plain_name_);
      return;
    }
    say("The graph agrees with %s of its model.\n", plain_name_.c_str());
    for (const Layer& layer : layers_of(with_exports(wrong))) {
      const auto output = std::ranges::find_first_of(layer.outputs, wrong);
      if (output == layer.outputs.end()) continue;
      say("Of the layers with expected results, the first that diverges is '%s' (%s), in '%s'.\n", layer.name.c_str(),
          layer.operation.c_str(), output->c_str());
      blame(layer, *output, "the expected results");
      say("To look further back, give the expected values of earlier tensors too.\n");
      return;
    }
  }

  SourceOptions with_exports(const std::vector<std::string>& tensors) const {
    SourceOptions source = form_.source;
    source.exports = tensors;
    return source;
  }

  Form form_, plain_;
  std::string plain_name_;
  Tolerance tolerance_;
  GraphHandle graph_;
};

}  // namespace

Json check_command(const SourceOptions& source, CallOptions call, const CheckOptions& options) {
  call.random = options.data.empty() && options.expected.empty();
  if (call.random && !names_a_model(source.path)) {
    throw UsageError("'" + source.path +
                     "' is a graph file, which has no other form; give its model, or what to expect");
  }
  const bool as_plain = options.against == "float32" || source.optimize == "none";
  if (call.random && as_plain && !is_narrow(source) && call.backend != "onednn" && call.device.name == "cpu")
    throw UsageError("these options compare the " + options.against + " form with itself");
  const Checker checker(source, call, options);
  Json runs = Json::array();
  bool agreed = !options.data.empty() || checker.agrees(call, options.expected, runs.emplace_back());
  for (const std::string& path : data_sets(options.data)) {
    say("%s\n", path.c_str());
    CallOptions fed = call;
    std::vector<std::string> expected = options.expected;
    fed.inputs.push_back(path);
    expected.push_back(path);
    agreed = checker.agrees(fed, expected, runs.emplace_back(Json{{"data", path}})) && agreed;
  }
  return {{"agrees", agreed}, {"runs", runs}};
}

}  // namespace gmill::tools

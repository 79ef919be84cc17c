#include "tools/cli/output.hpp"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tools/cli/files.hpp"

namespace gmill::tools {
namespace {

bool json_is_chosen = false;
std::vector<std::string> warnings;

}  // namespace

void choose_json() { json_is_chosen = true; }

bool is_json() { return json_is_chosen; }

void say(const char* format, ...) {
  if (json_is_chosen) return;
  std::va_list values;
  va_start(values, format);
  std::vprintf(format, values);
  va_end(values);
}

void warn(const std::string& text) {
  if (std::ranges::count(warnings, text) > 0) return;
  std::fprintf(stderr, "graphmill: warning: %s\n", warnings.emplace_back(text).c_str());
}

const std::vector<std::string>& warnings_given() { return warnings; }

std::string json_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json shape_json(std::span<const int64_t> shape) {
  Json sizes = Json::array();
  for (const int64_t size : shape) sizes.push_back(size == GMILL_DYNAMIC ? Json() : Json(size));
  return sizes;
}

Json tensor_json(const char* name, gmill_type type, std::span<const int64_t> shape) {
  return {{"name", name}, {"type", gmill_type_name(type)}, {"shape", shape_json(shape)}};
}

Json step_json(const Step& step) {
  return {{"operation", step.operation},
          {"kernel", step.kernel},
          {"result", step.result},
          {"sources", step.sources},
          {"flops", step.flops},
          {"weight_bytes", step.weight_bytes},
          {"activation_bytes", step.activation_bytes}};
}

void write_text(const std::filesystem::path& path, std::string_view text, const std::string& source) {
  if (std::error_code absent; std::filesystem::equivalent(path, source, absent))
    throw Failure(GMILL_INVALID_ARGUMENT, "the output would replace '" + source + "'; give it another name");
  std::ofstream stream(path, std::ios::binary);
  stream << text;
  stream.close();
  if (!stream) report_io("write", path);
}

}  // namespace gmill::tools

// What a command puts out. Each prints text for people as it goes, and returns the same facts for --json.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

#include "tools/common/runner.hpp"

namespace gmill::tools {

using Json = nlohmann::ordered_json;

// From then on, `say` prints nothing.
void choose_json();
bool is_json();

[[gnu::format(printf, 1, 2)]] void say(const char* format, ...);

// Prints on standard error, unless it has said the same before: a check compiles its model many times.
void warn(const std::string& text);
const std::vector<std::string>& warnings_given();

// Bytes that are not UTF-8, as a name or a path may hold, become U+FFFD.
std::string json_text(const Json& json);

// A size that can vary is null.
Json shape_json(std::span<const int64_t> shape);
Json tensor_json(const char* name, gmill_type type, std::span<const int64_t> shape);
Json step_json(const Step& step);

// Throws if `path` is the file that the command read.
void write_text(const std::filesystem::path& path, std::string_view text, const std::string& source);

}  // namespace gmill::tools

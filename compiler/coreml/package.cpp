#include "compiler/coreml/package.hpp"

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>

#include "compiler/coreml/fields.hpp"
#include "compiler/import/external_data.hpp"
#include "compiler/import/wrong_files.hpp"
#include "runtime/error.hpp"

namespace gmill::coreml {
namespace {

namespace fs = std::filesystem;

fs::path manifest_of(const fs::path& package) { return package / "Manifest.json"; }

// Keeps the two kinds of string that name the model. A whole document would allocate as it is destroyed, and so end
// the process if memory had run out.
struct Manifest final : nlohmann::json::json_sax_t {
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(size_t /*count*/) override { return keys.emplace_back(), true; }
  bool start_array(size_t count) override { return start_object(count); }
  bool end_object() override { return keys.pop_back(), true; }
  bool end_array() override { return end_object(); }
  bool key(string_t& name) override { return keys.back() = name, true; }

  bool string(string_t& value) override {
    if (keys.size() == 1 && keys[0] == "rootModelIdentifier") root = value;
    if (keys.size() == 3 && keys[0] == "itemInfoEntries" && keys[2] == "path") paths[keys[1]] = value;
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const nlohmann::json::exception& error) override {
    const std::string_view cause = error.what();  // It starts with the exception's name, in brackets.
    fault = cause.substr(cause.find(']') + 2);
    return false;
  }

  std::vector<std::string> keys;  // Of the value that is being read.
  std::optional<std::string> root;
  std::map<std::string, std::string> paths;
  std::string fault;
};

fs::path root_item(const std::string& path) {
  const SharedBytes file = map_file(path);
  Manifest manifest;
  if (nlohmann::json::sax_parse(as_text(file.bytes), &manifest)) {
    if (manifest.root && manifest.paths.contains(*manifest.root)) return manifest.paths[*manifest.root];
    manifest.fault = manifest.root ? cat("'itemInfoEntries' has no 'path' for '", *manifest.root, "'")
                                   : "it has no 'rootModelIdentifier'";
  }
  const char* mistake = common_mistake(as_text(file.bytes));
  fail(GMILL_INVALID_FILE, "'", path, "' does not name the package's model: ", mistake ? mistake : manifest.fault);
}

}  // namespace

bool is_package(const std::string& folder) {
  std::error_code absent;
  return fs::exists(manifest_of(folder), absent);
}

std::string root_model(const std::string& package) {
  const std::string manifest = manifest_of(package);
  const fs::path location = "Data" / root_item(manifest);
  ExternalData(manifest, "package's item").open(location);
  return package / location;
}

}  // namespace gmill::coreml

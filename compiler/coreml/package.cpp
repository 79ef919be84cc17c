#include "compiler/coreml/package.hpp"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "compiler/coreml/fields.hpp"
#include "compiler/import/external_data.hpp"
#include "compiler/import/wrong_files.hpp"
#include "runtime/error.hpp"

namespace gmill::coreml {
namespace {

namespace fs = std::filesystem;

fs::path manifest_of(const fs::path& package) { return package / "Manifest.json"; }

fs::path root_item(const std::string& manifest) {
  const SharedBytes file = map_file(manifest);
  try {
    const auto json = nlohmann::json::parse(as_text(file.bytes));
    const auto root = json.at("rootModelIdentifier").get<std::string>();
    return json.at("itemInfoEntries").at(root).at("path").get<std::string>();
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();  // It starts with the exception's name, in brackets.
    const char* mistake = common_mistake(as_text(file.bytes));
    fail(GMILL_INVALID_FILE, "'", manifest,
         "' does not name the package's model: ", mistake ? mistake : cause.substr(cause.find(']') + 2));
  }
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

#include "compiler/onnx/external_data.hpp"

#include <filesystem>

#include "runtime/error.hpp"

namespace gmill::onnx {
namespace {

namespace fs = std::filesystem;

bool stays_inside(const fs::path& relative) {
  return !relative.empty() && !relative.has_root_path() && *relative.begin() != "..";
}

std::string locate(const fs::path& model, const std::string& location) {
  expect(!model.empty(), "the model needs the external data '", location, "', so compile it from its file");
  const fs::path relative = fs::path(location).lexically_normal();
  expect(stays_inside(relative), "the external data '", location, "' must lie inside the model's folder");
  const fs::path folder = fs::canonical(fs::absolute(model).parent_path());
  std::error_code error;
  const fs::path target = fs::canonical(folder / relative, error);
  expect(!error, "cannot open the external data '", (folder / relative).string(), "': ", error.message());
  expect(stays_inside(target.lexically_relative(folder)) || target.parent_path() == fs::canonical(model).parent_path(),
         "the external data '", location, "' must lie inside the model's folder, but links to '", target.string(), "'");
  return target.string();
}

}  // namespace

SharedBytes ExternalData::read(const std::string& location, std::uint64_t offset, std::uint64_t length) {
  if (!files_.contains(location)) files_.emplace(location, map_file(locate(model_path_, location)));
  const SharedBytes& file = files_.at(location);
  expect(offset <= file.bytes.size() && length <= file.bytes.size() - offset, "the external data '", location,
         "' is truncated: it has ", file.bytes.size(), " bytes, but must hold ", length, " from offset ", offset);
  return {file.bytes.subspan(offset, length), file.owner};
}

}  // namespace gmill::onnx

#include "compiler/import/external_data.hpp"

#include <filesystem>

#include "runtime/error.hpp"

namespace gmill {
namespace {

namespace fs = std::filesystem;

bool stays_inside(const fs::path& relative) {
  return !relative.empty() && !relative.has_root_path() && *relative.begin() != "..";
}

}  // namespace

std::string ExternalData::locate(const std::string& location) const {
  const fs::path model = model_path_;
  const std::string subject = cat("the ", noun_, " '", location, "'");
  expect(!model.empty(), "the model needs ", subject, ", so compile it from its file");
  const fs::path relative = fs::path(location).lexically_normal();
  expect(stays_inside(relative), subject, " must lie inside the model's folder");
  const auto resolved = [&](const fs::path& path) {
    std::error_code error;
    fs::path real = fs::canonical(path, error);
    if (error == std::errc::not_enough_memory) throw std::bad_alloc();
    expect(!error, "cannot open the ", noun_, " '", path.string(), "': ", error.message());
    return real;
  };
  const fs::path folder = resolved(model.has_parent_path() ? model.parent_path() : ".");
  const fs::path target = resolved(folder / relative);
  expect(stays_inside(target.lexically_relative(folder)) || target.parent_path() == resolved(model).parent_path(),
         subject, " must lie inside the model's folder, but links to '", target.string(), "'");
  return target.string();
}

const SharedBytes& ExternalData::open(const std::string& location) {
  if (!files_.contains(location)) files_.emplace(location, map_file(locate(location)));
  return files_.at(location);
}

SharedBytes ExternalData::read(const std::string& location, std::uint64_t offset, std::uint64_t length) {
  const SharedBytes& file = open(location);
  expect(offset <= file.bytes.size() && length <= file.bytes.size() - offset, "the ", noun_, " '", location,
         "' is truncated: it has ", file.bytes.size(), " bytes, but must hold ", length, " from offset ", offset);
  return {file.bytes.subspan(offset, length), file.owner};
}

}  // namespace gmill

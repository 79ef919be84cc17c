#include "tools/cli/array_files.hpp"

#include <miniz.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <set>

#include "runtime/spelling.hpp"
#include "tools/cli/files.hpp"
#include "tools/cli/npy.hpp"
#include "tools/common/compiler.hpp"

namespace gmill::tools {
namespace {

namespace fs = std::filesystem;

NamedArrays parse_npz(std::string_view file) {
  mz_zip_archive archive{};
  const auto expect = [&](bool done) {
    if (done) return;
    throw Failure(GMILL_INVALID_FILE, std::string("it is truncated or damaged: ") +
                                          mz_zip_get_error_string(mz_zip_get_last_error(&archive)));
  };
  expect(mz_zip_reader_init_mem(&archive, file.data(), file.size(), 0));
  const std::unique_ptr<mz_zip_archive, Destroyer<mz_zip_reader_end>> reading(&archive);
  NamedArrays arrays;
  for (mz_uint index = 0; index < mz_zip_reader_get_num_files(&archive); ++index) {
    std::string name(mz_zip_reader_get_filename(&archive, index, nullptr, 0), '\0');
    name.resize(mz_zip_reader_get_filename(&archive, index, name.data(), name.size()) - 1);
    size_t size = 0;
    const std::unique_ptr<char, Destroyer<mz_free>> member(
        static_cast<char*>(mz_zip_reader_extract_to_heap(&archive, index, &size, 0)));
    expect(member != nullptr);
    try {
      arrays.push_back({name.substr(0, name.rfind(".npy")), parse_npy({member.get(), size})});
    } catch (const Failure& failure) {
      throw Failure(failure.status(), "in '" + name + "', " + failure.what());
    }
  }
  return arrays;
}

NamedArrays parse_pb(std::string_view file) {
  NamedArrays arrays;
  read_onnx_tensor(file, [&](const gmill_tensor& tensor) { arrays.push_back({tensor.name, Array(tensor)}); });
  return arrays;
}

// ONNX's tensors begin with no mark, so only their file's name tells them.
NamedArrays read_file_of_arrays(const fs::path& path) {
  const std::string file = read_file(path);
  const std::string kind = file.starts_with("PK") ? ".npz" : has_extension(path, {".pb"}) ? ".pb" : ".npy";
  try {
    if (kind != ".npy") return kind == ".npz" ? parse_npz(file) : parse_pb(file);
    NamedArrays only;
    only.push_back({"", parse_npy(file)});
    return only;
  } catch (const Failure& failure) {
    throw Failure(failure.status() == GMILL_UNSUPPORTED ? GMILL_UNSUPPORTED : GMILL_INVALID_FILE,
                  "cannot read '" + path.string() + "' as a " + kind + " file: " + failure.what());
  }
}

// Published test data often have no names, or those of an earlier form of the model. Such arrays go, in order, to the
// arguments that no array names.
void name_by_order(NamedArrays& arrays, const std::vector<gmill_tensor>& arguments) {
  if (arrays.size() != arguments.size()) return;
  std::vector<std::string> open;
  open.reserve(arguments.size());
  for (const gmill_tensor& argument : arguments) open.emplace_back(argument.name);
  std::vector<NamedArray*> strays;
  for (NamedArray& each : arrays) {
    const auto found = std::ranges::find(open, each.name);
    if (found == open.end()) {
      strays.push_back(&each);
    } else {
      open.erase(found);
    }
  }
  for (size_t i = 0; i < strays.size(); ++i) strays[i]->name = open[i];
}

NamedArrays read_folder(const fs::path& folder, const std::vector<gmill_tensor>& arguments, const std::string& role) {
  NamedArrays arrays;
  const auto next = [&] { return folder / (role + "_" + std::to_string(arrays.size()) + ".pb"); };
  while (is_present(next())) arrays.push_back(std::move(read_file_of_arrays(next()).at(0)));
  name_by_order(arrays, arguments);
  if (!arrays.empty()) return arrays;
  const std::vector<std::string> files = npy_file_names(arguments);
  for (size_t i = 0; i < files.size(); ++i) {
    if (is_present(folder / files[i])) arrays.push_back({arguments[i].name, read_array(folder / files[i], "")});
  }
  if (arrays.empty() && !files.empty()) {
    throw Failure(GMILL_IO_ERROR, "the folder '" + folder.string() + "' has neither " + role + "_0.pb nor " + files[0]);
  }
  return arrays;
}

}  // namespace

bool has_extension(const fs::path& path, std::initializer_list<const char*> extensions) {
  return std::ranges::any_of(extensions,
                             [&](const char* each) { return strcasecmp(path.extension().c_str(), each) == 0; });
}

// Reads to the end, since a pipe has no size to ask for.
std::string read_file(const fs::path& path) {
  std::ifstream stream(path, std::ios::binary);
  std::string contents;
  for (std::array<char, 65536> block; stream.read(block.data(), block.size()).gcount() > 0;) {
    contents.append(block.data(), stream.gcount());
  }
  if (!stream.eof()) report_io("read", path);
  return contents;
}

Array read_array(const fs::path& path, const std::string& name) {
  NamedArrays arrays = read_file_of_arrays(path);
  const auto found = arrays.size() == 1 ? arrays.begin() : std::ranges::find(arrays, name, &NamedArray::name);
  if (found != arrays.end()) return std::move(found->array);
  std::string names;
  for (const NamedArray& each : arrays) names += (names.empty() ? "'" : ", '") + each.name + "'";
  throw Failure(GMILL_INVALID_ARGUMENT, "'" + path.string() + "' has no array '" + name + "'" +
                                            suggestion(name, arrays, &NamedArray::name) + "; it has " +
                                            (names.empty() ? "none" : names));
}

NamedArrays read_arrays(const fs::path& path, const std::vector<gmill_tensor>& arguments, const std::string& role) {
  if (std::error_code absent; fs::is_directory(path, absent)) return read_folder(path, arguments, role);
  NamedArrays arrays = read_file_of_arrays(path);
  // numpy.savez numbers the arrays that it is given without names.
  const auto is_unnamed = [](const NamedArray& each) { return each.name.empty() || each.name.starts_with("arr_"); };
  if (has_extension(path, {".pb"}) || std::ranges::all_of(arrays, is_unnamed)) name_by_order(arrays, arguments);
  return arrays;
}

// Names such as "/encoder/Add" must not leave the folder, nor be too long for a file, nor then meet in one.
std::vector<std::string> npy_file_names(const std::vector<gmill_tensor>& arguments) {
  std::set<std::string> taken;
  for (const gmill_tensor& argument : arguments) taken.insert(argument.name);
  std::vector<std::string> names;
  for (const gmill_tensor& argument : arguments) {
    std::string name = argument.name;
    size_t length = std::min<size_t>(name.size(), 200);
    while (length > 0 && (name[length] & 0xC0) == 0x80) --length;  // Not within a character of UTF-8.
    name.resize(length);
    std::ranges::replace(name, '/', '_');
    if (name != argument.name) {
      while (!taken.insert(name).second) name += '_';
    }
    names.push_back(name + ".npy");
  }
  return names;
}

}  // namespace gmill::tools

#include "tools/cli/npy.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <fstream>
#include <iterator>

#include "tools/cli/files.hpp"

namespace gmill::tools {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

// NumPy has no bfloat16 of its own, and saves that of ml_dtypes as two opaque bytes.
constexpr std::array<std::pair<gmill_type, std::string_view>, 13> kTypeCodes{{
    {GMILL_FLOAT16, "f2"},
    {GMILL_FLOAT32, "f4"},
    {GMILL_FLOAT64, "f8"},
    {GMILL_BFLOAT16, "V2"},
    {GMILL_INT8, "i1"},
    {GMILL_INT16, "i2"},
    {GMILL_INT32, "i4"},
    {GMILL_INT64, "i8"},
    {GMILL_UINT8, "u1"},
    {GMILL_UINT16, "u2"},
    {GMILL_UINT32, "u4"},
    {GMILL_UINT64, "u8"},
    {GMILL_BOOL, "b1"},
}};

[[noreturn]] void reject(const std::string& reason) { throw Failure(GMILL_INVALID_FILE, reason); }

// Removes `size` bytes from the front of `file`.
std::string_view take(std::string_view& file, size_t size, const char* part) {
  if (file.size() < size) {
    reject(std::string("it is truncated: its ") + part + " needs " + std::to_string(size) + " bytes, and has " +
           std::to_string(file.size()));
  }
  const std::string_view front = file.substr(0, size);
  file.remove_prefix(size);
  return front;
}

// The header is a Python dict. This gives the text from the start of a key's value on.
std::string_view value_of(std::string_view header, const std::string& key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t value = colon == std::string_view::npos ? colon : header.find_first_not_of(' ', colon + 1);
  if (value == std::string_view::npos) reject("its header has no '" + key + "'");
  return header.substr(value);
}

gmill_type parse_type(std::string_view descr) {
  for (const auto& [type, code] : kTypeCodes) {
    if (descr.size() > 4 && descr.substr(2, 2) == code && descr[4] == descr[0]) return type;
  }
  reject("its elements are " + std::string(descr.substr(0, descr.find(','))) + ", not real numbers or booleans");
}

std::vector<int64_t> parse_shape(std::string_view tuple) {
  std::vector<int64_t> shape;
  tuple = tuple.substr(0, tuple.find(')'));
  for (size_t at = 0; (at = tuple.find_first_not_of("(, L", at)) != std::string_view::npos;) {
    const auto [end, error] = std::from_chars(&tuple[at], tuple.data() + tuple.size(), shape.emplace_back());
    if (error != std::errc() || shape.back() < 0) reject("its header has a damaged shape");
    at = end - tuple.data();
  }
  return shape;
}

void copy_from_fortran_order(std::string_view data, Array& array) {
  const size_t width = element_size(array.type());
  for (size_t from = 0; from < array.count(); ++from) {
    size_t to = 0;
    size_t rest = from;
    for (const size_t size : array.shape()) {
      to = to * size + rest % size;
      rest /= size;
    }
    data.copy(&array.bytes()[to * width], width, from * width);
  }
}

}  // namespace

Array parse_npy(std::string_view file) {
  if (file.empty()) reject("it is empty");
  if (!file.starts_with(kMagic)) reject("it is another kind of file; the right kinds are .npy, .npz and ONNX's .pb");
  const char version = take(file, kMagic.size() + 2, "header")[kMagic.size()];
  if (version < 1 || version > 3) reject("its format version is " + std::to_string(version) + ", not 1, 2 or 3");
  uint32_t header_size = 0;
  take(file, version == 1 ? 2 : 4, "header").copy(reinterpret_cast<char*>(&header_size), sizeof header_size);
  const std::string_view header = take(file, header_size, "header");

  const std::string_view descr = value_of(header, "descr");
  const gmill_type type = parse_type(descr);
  const std::vector<int64_t> shape = parse_shape(value_of(header, "shape"));
  const std::string_view data = take(file, Array::size_for(type, shape), "data");

  Array array(type, shape);
  if (value_of(header, "fortran_order").starts_with("True")) {
    copy_from_fortran_order(data, array);
  } else {
    std::ranges::copy(data, array.bytes().begin());
  }
  for (size_t i = 0; descr[1] == '>' && i < array.count(); ++i) {
    std::ranges::reverse(array.bytes().subspan(i * element_size(type), element_size(type)));
  }
  return array;
}

void write_npy(const std::filesystem::path& path, const Array& array) {
  const auto code = std::ranges::find(kTypeCodes, array.type(), &decltype(kTypeCodes)::value_type::first)->second;
  std::string header = "{'descr': '<" + std::string(code) + "', 'fortran_order': False, 'shape': (";
  for (const int64_t size : array.shape()) header += std::to_string(size) + ", ";
  header += "), }";
  // Spaces and a newline align the data to 64 bytes.
  const size_t preamble_size = kMagic.size() + 4;
  header.append(63 - (preamble_size + header.size()) % 64, ' ') += '\n';

  std::ofstream stream(path, std::ios::binary);
  stream << kMagic << '\1' << '\0' << static_cast<char>(header.size()) << static_cast<char>(header.size() >> 8)
         << header;
  stream.write(array.bytes().data(), std::ssize(array.bytes()));
  stream.close();
  if (!stream) report_io("write", path);
}

}  // namespace gmill::tools

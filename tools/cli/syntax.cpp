#include "tools/cli/syntax.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "tools/cli/files.hpp"

namespace gmill::tools {
namespace {

// A separator at the end adds no part.
std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    parts.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(parts.back().size() + 1, text.size()));
  }
  return parts;
}

template <class T>
std::optional<T> parse_number(std::string_view text) {
  T number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// A list of numbers takes an argument's shape if it can fill it. The last size that can vary takes what is left over.
Array shaped_like(Array list, const gmill_tensor& argument) {
  std::vector<int64_t> shape(argument.shape, argument.shape + argument.rank);
  auto left = static_cast<int64_t>(list.count());
  for (const int64_t size : shape) {
    if (size == GMILL_DYNAMIC) continue;
    if (size == 0 || left % size != 0) return list;
    left /= size;
  }
  for (size_t axis = shape.size(); axis-- > 0;)
    if (shape[axis] == GMILL_DYNAMIC) shape[axis] = std::exchange(left, 1);
  if (left != 1) return list;
  Array shaped(list.type(), shape);
  std::ranges::copy(list.bytes(), shaped.bytes().begin());
  return shaped;
}

std::string argument_form(const std::string& role) {
  return "NAME=VALUE, or a file or a folder with the " + role + "s by name";
}

[[noreturn]] void refuse_nameless(const std::string& text, const std::string& role) {
  throw UsageError("'" + text + "' does not say which " + role + " it holds; the form is " + argument_form(role));
}

}  // namespace

Assignment parse_assignment(const std::string& text, const std::string& form) {
  size_t equals = text.find('=');
  if (equals == std::string::npos) throw UsageError("'" + text + "' has no '='; the form is " + form);
  while (equals != text.rfind('=') && !is_present(text.substr(equals + 1))) equals = text.find('=', equals + 1);
  return {text.substr(0, equals), text.substr(equals + 1)};
}

ShapeLimits parse_shape_limits(const std::string& text) {
  const std::string form = "--shape NAME=1x3x224x224, or NAME=1x1..512 for a range";
  const Assignment assignment = parse_assignment(text, form);
  const auto limit = [&](std::string_view digits) {
    const std::optional<int64_t> size = parse_number<int64_t>(digits);
    if (!size || *size < 0) throw UsageError("'" + assignment.value + "' is not a shape; the form is " + form);
    return *size;
  };
  const auto open_limit = [&](std::string_view digits) { return digits.empty() ? GMILL_DYNAMIC : limit(digits); };

  ShapeLimits limits{.input = assignment.name};
  for (std::string_view size : split(assignment.value, 'x')) {
    if (size == "?") size = "..";
    const size_t dots = size.find("..");
    limits.min.push_back(dots == std::string_view::npos ? limit(size) : open_limit(size.substr(0, dots)));
    limits.max.push_back(dots == std::string_view::npos ? limit(size) : open_limit(size.substr(dots + 2)));
  }
  return limits;
}

Array parse_array(const Assignment& assignment, std::optional<gmill_type> type) {
  const std::string& text = assignment.value;
  std::vector<long double> numbers;
  bool integers = true;
  for (const std::string_view part : split(text, ',')) {
    const std::optional<long double> number = parse_number<long double>(part);
    if (!number) return read_array(text, assignment.name);
    numbers.push_back(*number);
    integers = integers && parse_number<int64_t>(part).has_value();
  }
  if (numbers.empty()) throw UsageError("a value is missing after '='; it is a file or numbers such as 1,2,3");

  std::vector<int64_t> shape;
  if (text.find(',') != std::string::npos) shape.push_back(std::ssize(numbers));
  Array array(type.value_or(integers ? GMILL_INT64 : GMILL_FLOAT64), shape);
  for (size_t i = 0; i < numbers.size(); ++i) array.set(i, numbers[i]);
  return array;
}

Assignment parse_argument(const std::string& text, const std::vector<gmill_tensor>& arguments,
                          const std::string& role) {
  if (is_present(text) || text.find('=') == std::string::npos) {
    if (arguments.size() == 1) return {arguments[0].name, text};
    if (is_present(text)) refuse_nameless(text, role);
    // What is neither numbers nor a file that exists is reported as a missing file.
    parse_array({"", text});
  }
  Assignment given = parse_assignment(text, argument_form(role));
  if (std::ranges::count(arguments, given.name, &gmill_tensor::name) > 0) return given;
  // The path of a missing file may have been split at an '='.
  for (const gmill_tensor& argument : arguments) {
    const std::string name = argument.name;
    if (text.starts_with(name + '=')) return {name, text.substr(name.size() + 1)};
  }
  return given;
}

NamedArrays parse_arrays(const std::string& text, const std::vector<gmill_tensor>& arguments, const std::string& role) {
  if (is_present(text)) {
    NamedArrays arrays = read_arrays(text, arguments, role);
    if (std::ranges::count(arrays, "", &NamedArray::name) > 0) refuse_nameless(text, role);
    return arrays;
  }
  const Assignment given = parse_argument(text, arguments, role);
  const auto argument = std::ranges::find(arguments, given.name, &gmill_tensor::name);
  if (argument == arguments.end()) return {{given.name, parse_array(given, std::nullopt)}};
  Array array = parse_array(given, argument->type);
  if (!is_present(given.value)) array = shaped_like(std::move(array), *argument);
  return {{given.name, std::move(array)}};
}

}  // namespace gmill::tools

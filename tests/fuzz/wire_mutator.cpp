// Nearly any change of bytes breaks a message, so a change here picks one field and keeps the lengths around it right.
#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <cstring>
#include <map>

#include "tests/fuzz/mutator.hpp"
#include "tests/fuzz/wire.hpp"

namespace gmill::fuzz {
namespace {

std::minstd_rand dice;

auto& any_of(auto& items) { return items[dice() % items.size()]; }

// Notes `item`, and gives one that was met in the same place of this or an earlier input: another operator's name, say.
template <class Item>
Item exchange(uint64_t place, const Item& item) {
  static std::map<uint64_t, std::vector<Item>> met;
  std::vector<Item>& items = met[place % 4096];
  (items.size() < 256 ? items.emplace_back() : any_of(items)) = item;
  return any_of(items);
}

bool is_text(const std::string& bytes) {
  return std::ranges::all_of(bytes, [](unsigned char c) { return std::isprint(c) != 0 || c == '\n'; }) &&
         !bytes.starts_with('\n');
}

void change_bytes(std::string& bytes) {
  const size_t size = bytes.size();
  bytes.resize(size + 16);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

void change_element(std::string& bytes) {
  size_t width = size_t{8} >> dice() % 2;
  while (bytes.size() % width != 0) width /= 2;
  char* const element = &bytes[dice() % (bytes.size() / width) * width];
  uint64_t value = 0;
  std::memcpy(&value, element, width);
  value = other_number(value, 8 * width, dice);
  const float reals[] = {0, -1, 0.5, 1e-30F, 1e9F, -1e30F, INFINITY, NAN};
  if (width == 4 && dice() % 3 == 0) std::memcpy(&value, &reals[dice() % std::size(reals)], width);
  std::memcpy(element, &value, width);
}

// A word is replaced by one that followed the same mark elsewhere, and a line by any other.
void change_text(std::string& text) {
  const bool whole_line = dice() % 6 == 0;
  const auto belongs = [&](unsigned char c) { return whole_line ? c != '\n' : std::isalnum(c) != 0 || c == '_'; };
  const auto inside = std::find_if(text.begin() + static_cast<ptrdiff_t>(dice() % text.size()), text.end(), belongs);
  const auto start = std::find_if_not(std::reverse_iterator(inside), text.rend(), belongs).base();
  const auto end = std::find_if_not(inside, text.end(), belongs);
  std::string word(start, end);
  if (!whole_line && std::isdigit(word[0]) != 0) {
    word = std::to_string(static_cast<int32_t>(other_number(std::strtoull(word.c_str(), nullptr, 10), 32, dice)));
  } else {
    const uint64_t marks = (start == text.begin() ? 0 : start[-1]) * 127 + (end == text.end() ? 0 : *end);
    word = whole_line && dice() % 2 == 0 ? "" : exchange(marks, word);
  }
  text.replace(start, end, word);
}

// Empty unless the field is itself a message.
Message parts_of(const Field& field) {
  if (field.encoding != Field::with_length || is_text(field.bytes)) return {};
  return parse_message(field.bytes).value_or(Message{});
}

// How much of interest a field holds. Numbers and names have more effect than the bytes of weights.
double interest(const Field& field) {
  if (field.encoding != Field::with_length) return 3;
  double sum = is_text(field.bytes) ? 1 + static_cast<double>(field.bytes.size()) / 8 : 2;
  for (const Field& part : parts_of(field)) sum += interest(part);
  return sum;
}

size_t pick(const Message& message) {
  std::vector<double> weights(message.size());
  std::ranges::transform(message, weights.begin(), interest);
  return std::discrete_distribution<size_t>(weights.begin(), weights.end())(dice);
}

void change(Message& message, uint64_t place) {
  const auto at = message.begin() + static_cast<ptrdiff_t>(pick(message));
  Field& field = *at;
  const uint64_t inner = place * 31 + field.number;
  Message parts = parts_of(field);
  const bool has_parts = !parts.empty();
  const Field sibling = field.bytes.size() < 512 ? exchange(place, field) : field;
  const Field twin = field.bytes.size() < 512 ? exchange(inner + 1000, field) : field;

  // The deeper that it lies, the likelier a field is to be changed as a whole.
  switch (dice() % (has_parts || field.bytes.size() > 100 ? 12 + field.bytes.size() / 16 : 10)) {
    case 0: message.erase(at); return;
    case 1: message.insert(at, sibling); return;
    case 2: field = twin; return;
    default: break;
  }
  if (field.encoding == Field::integer) {
    field.value = other_number(field.value, 64, dice);
  } else if (field.encoding != Field::with_length) {
    change_element(field.bytes);
  } else if (has_parts) {
    change(parts, inner);
    field.bytes = serialize(parts);
  } else if (field.bytes.empty() || dice() % 6 == 0) {
    change_bytes(field.bytes);
  } else if (!is_text(field.bytes)) {
    change_element(field.bytes);
  } else if (field.bytes.size() > 100) {
    change_text(field.bytes);
  } else {
    field = twin;
  }
}

}  // namespace
}  // namespace gmill::fuzz

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  using namespace gmill::fuzz;
  dice.seed(seed);
  std::optional<Message> message = parse_message({reinterpret_cast<char*>(data), size});
  if (!message || message->empty() || seed % 32 == 0) return LLVMFuzzerMutate(data, size, capacity);
  change(*message, 1);
  const std::string bytes = serialize(*message);
  return bytes.empty() || bytes.size() > capacity ? size : bytes.copy(reinterpret_cast<char*>(data), capacity);
}

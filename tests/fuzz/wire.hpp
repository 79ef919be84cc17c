// Protocol Buffers' wire format, with no schema. It is the form of models, and holds the files of a folder too.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gmill::fuzz {

struct Field {
  enum Encoding : uint8_t { integer = 0, eight_bytes = 1, with_length = 2, four_bytes = 5 };

  uint32_t number = 0;
  Encoding encoding = integer;
  uint64_t value = 0;
  std::string bytes;
};

using Message = std::vector<Field>;

std::optional<Message> parse_message(std::string_view bytes);
std::string serialize(const Message& message);

}  // namespace gmill::fuzz

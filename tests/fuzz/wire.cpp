#include "tests/fuzz/wire.hpp"

#include <google/protobuf/io/coded_stream.h>

namespace gmill::fuzz {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

std::optional<Message> parse_message(std::string_view bytes) {
  CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
  Message message;
  while (stream.CurrentPosition() < std::ssize(bytes)) {
    const uint32_t tag = stream.ReadTag();
    Field& field = message.emplace_back(tag >> 3, static_cast<Field::Encoding>(tag & 7));
    if (field.number == 0) return {};
    if (field.encoding == Field::integer || field.encoding == Field::with_length) {
      if (!stream.ReadVarint64(&field.value)) return {};
    } else if (field.encoding == Field::eight_bytes || field.encoding == Field::four_bytes) {
      field.value = field.encoding == Field::eight_bytes ? 8 : 4;
    } else {
      return {};
    }
    if (field.encoding == Field::integer) continue;
    if (field.value > bytes.size() || !stream.ReadString(&field.bytes, static_cast<int>(field.value))) return {};
  }
  return message;
}

std::string serialize(const Message& message) {
  std::string bytes;
  const auto put = [&](uint64_t value) {
    uint8_t digits[10];
    bytes.append(digits, CodedOutputStream::WriteVarint64ToArray(value, digits));
  };
  for (const Field& field : message) {
    put(field.number << 3 | field.encoding);
    if (field.encoding == Field::integer) put(field.value);
    if (field.encoding == Field::with_length) put(field.bytes.size());
    bytes += field.bytes;
  }
  return bytes;
}

}  // namespace gmill::fuzz

// Messages of Protocol Buffers, to parse into.
#pragma once

#include <google/protobuf/arena.h>

#include <memory>

namespace gmill {

// A message that ran out of memory as it was parsed, built or copied crashes when it is destroyed, but its arena can
// still be freed. So no message may live outside an arena.
template <class Message>
std::shared_ptr<Message> new_message() {
  const auto arena = std::make_shared<google::protobuf::Arena>();
  return {arena, google::protobuf::Arena::Create<Message>(arena.get())};
}

template <class Message>
std::shared_ptr<const Message> copy_message(const Message& message) {
  const auto copy = new_message<Message>();
  *copy = message;
  return copy;
}

}  // namespace gmill

// Messages of Protocol Buffers, to parse into.
#pragma once

#include <google/protobuf/arena.h>

#include <memory>

namespace gmill {

// A message that ran out of memory as it was parsed crashes when it is destroyed, but its arena can still be freed.
template <class Message>
std::shared_ptr<Message> new_message() {
  const auto arena = std::make_shared<google::protobuf::Arena>();
  return {arena, google::protobuf::Arena::Create<Message>(arena.get())};
}

}  // namespace gmill

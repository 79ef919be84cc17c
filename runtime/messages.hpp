// Where a host wants to hear of what happens.
#pragma once

#include "runtime/error.hpp"

namespace gmill {

struct Messages {
  gmill_message_fn callback = nullptr;
  void* user = nullptr;
  uint32_t mask = GMILL_DEFAULT_MESSAGE_MASK;

  template <class... Parts>
  void send(gmill_message_level level, const char* source, const Parts&... parts) const {
    if (callback && (mask & level)) callback(level, cat(parts...).c_str(), source, user);
  }

  // Passes on the outcome of a call of the C API.
  gmill_status report(gmill_status status, const char* source) const {
    const gmill_message_level level = status == GMILL_UNSUPPORTED ? GMILL_MESSAGE_UNSUPPORTED : GMILL_MESSAGE_ERROR;
    if (status != GMILL_OK && callback && (mask & level)) callback(level, gmill_last_error(), source, user);
    return status;
  }
};

}  // namespace gmill

// What a string selects, among the options of an operator's parameter.
#pragma once

#include <initializer_list>
#include <utility>

#include "runtime/error.hpp"

namespace gmill {

template <class T>
using Choices = std::initializer_list<std::pair<const char*, T>>;

template <class T>
T chosen(std::string_view parameter, std::string_view given, Choices<T> options) {
  for (const auto& [spelling, meaning] : options) {
    if (given == spelling) return meaning;
  }
  fail(GMILL_UNSUPPORTED, "the ", parameter, " '", given, "' is not supported");
}

}  // namespace gmill

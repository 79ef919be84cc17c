// Copies lists and text out of a graph file's description.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <string>
#include <vector>

#include "runtime/error.hpp"

namespace gmill {

// Any number of tables may point at the same list or text, so a small file could otherwise take any amount of memory.
class Allowance {
 public:
  // The writer shares only names, and those of real models use a few hundredths of this.
  explicit Allowance(size_t description_size) : left_(description_size * 128 + (1 << 20)) {}

  template <class T>
  const flatbuffers::Vector<T>& items(const flatbuffers::Vector<T>* list) {
    // FlatBuffers' verifier checks the alignment of a list's length, but not that of items which are wider.
    const auto address = reinterpret_cast<std::uintptr_t>(list->Data());
    expect(list->empty() || address % alignof(std::remove_pointer_t<T>) == 0, "its description is malformed");
    spend(size_t{16} * list->size());
    return *list;
  }

  // An absent list is empty.
  template <class T>
  auto each(const flatbuffers::Vector<T>* list, auto&& convert) {
    std::vector<std::decay_t<decltype(convert(list->Get(0)))>> all;
    if (!list) return all;
    all.reserve(list->size());
    for (const auto& item : items(list)) all.push_back(convert(item));
    return all;
  }

  std::string text(const flatbuffers::String* stored) {
    spend(stored->size());
    return stored->str();
  }

 private:
  void spend(size_t size) {
    expect(size <= left_, "its description repeats itself too often");
    left_ -= size;
  }

  size_t left_;
};

}  // namespace gmill

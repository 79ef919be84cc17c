// An operator names its fields once, in a `fields` member. Writing, reading and comparing all go through this form.
#pragma once

#include <bit>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "runtime/error.hpp"
#include "runtime/ir/dim.hpp"

namespace gmill {

struct Function;
using Body = std::shared_ptr<const Function>;

// One field, flattened. A list is its length and then its items, a float is its bits, and a struct is its fields.
struct Attribute {
  std::string name;
  std::vector<int64_t> numbers;
  std::vector<Dim> dims;
  std::vector<Body> bodies;

  bool operator==(const Attribute&) const = default;
};

class AttributeWriter {
 public:
  explicit AttributeWriter(Attribute& attribute) : attribute_(attribute) {}

  void put(const Dim& dim) { attribute_.dims.push_back(dim); }
  void put(const Body& body) { attribute_.bodies.push_back(body); }
  void put(float& number) { attribute_.numbers.push_back(std::bit_cast<std::uint32_t>(number)); }

  template <class T>
  void put(std::vector<T>& items) {
    attribute_.numbers.push_back(std::ssize(items));
    for (T& item : items) put(item);
  }

  template <class T>
    requires(!std::is_same_v<T, Dim> && !std::is_same_v<T, Body>)
  void put(T& field) {
    if constexpr (std::is_class_v<T>) {
      field.fields([this](const char*, auto& inner) { this->put(inner); });
    } else {
      attribute_.numbers.push_back(static_cast<int64_t>(field));
    }
  }

 private:
  Attribute& attribute_;
};

// Throws unless the attribute holds a value of the field's type.
class AttributeReader {
 public:
  explicit AttributeReader(const Attribute& attribute) : attribute_(attribute) {}

  void get(Dim& dim) { dim = next(attribute_.dims, dims_); }
  void get(Body& body) { body = next(attribute_.bodies, bodies_); }
  void get(bool& flag) { flag = number(0, 1) != 0; }
  void get(float& value) { value = std::bit_cast<float>(static_cast<std::uint32_t>(number(0, UINT32_MAX))); }

  template <class T>
  void get(std::vector<T>& items) {
    items.resize(number(0, std::ssize(attribute_.numbers) + std::ssize(attribute_.dims)));
    for (T& item : items) get(item);
  }

  template <class T>
  void get(T& field) {
    if constexpr (std::is_class_v<T>) {
      field.fields([this](const char*, auto& inner) { this->get(inner); });
    } else if constexpr (std::is_enum_v<T>) {
      field = static_cast<T>(number(0, static_cast<int64_t>(T::Count) - 1));
    } else {
      field = static_cast<T>(number(std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
    }
  }

 private:
  template <class T>
  const T& next(const std::vector<T>& items, size_t& position) const {
    expect(position < items.size(), "attribute '", attribute_.name, "' is too short");
    return items[position++];
  }

  int64_t number(int64_t min, int64_t max) {
    const int64_t value = next(attribute_.numbers, numbers_);
    expect(min <= value && value <= max, "attribute '", attribute_.name, "' cannot hold ", value);
    return value;
  }

  const Attribute& attribute_;
  size_t numbers_ = 0, dims_ = 0, bodies_ = 0;
};

}  // namespace gmill

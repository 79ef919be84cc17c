// The types and the constants that a program spells out, or keeps in its weight files.
#pragma once

#include "compiler/coreml/ops/value.hpp"
#include "compiler/import/external_data.hpp"

namespace gmill::coreml {
namespace mil {
class Type;
class Value;
}  // namespace mil

namespace ops {

// Nothing unless it is a tensor of numbers. Those of fewer than 8 bits are held as bytes.
std::optional<DType> declared_dtype(const mil::Type& type);
// Nothing unless it is a tensor of known rank.
std::optional<Integers> declared_sizes(const mil::Type& type);

class Literals {
 public:
  explicit Literals(std::string model_path) : files_(std::move(model_path), "weight file") {}

  // A tensor comes in its own type.
  Value read(Builder& builder, const mil::Value& literal);

 private:
  SharedBytes blob(const std::string& file_name, std::uint64_t offset, int64_t size);

  ExternalData files_;
};

}  // namespace ops
}  // namespace gmill::coreml

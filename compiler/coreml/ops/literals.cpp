#include "compiler/coreml/ops/literals.hpp"

#include <algorithm>
#include <cstring>

#include "compiler/lower/compact.hpp"
#include "proto/coreml_program.pb.h"

namespace gmill::coreml::ops {
namespace {

struct Element {
  mil::DataType code;
  DType dtype;
  int bits;
};

constexpr Element elements[] = {
    {mil::BOOL, DType::Bool, 8},    {mil::FLOAT16, DType::F16, 16},   {mil::FLOAT32, DType::F32, 32},
    {mil::FLOAT64, DType::F64, 64}, {mil::BFLOAT16, DType::BF16, 16}, {mil::INT4, DType::I8, 4},
    {mil::INT8, DType::I8, 8},      {mil::INT16, DType::I16, 16},     {mil::INT32, DType::I32, 32},
    {mil::INT64, DType::I64, 64},   {mil::UINT1, DType::U8, 1},       {mil::UINT2, DType::U8, 2},
    {mil::UINT3, DType::U8, 3},     {mil::UINT4, DType::U8, 4},       {mil::UINT6, DType::U8, 6},
    {mil::UINT8, DType::U8, 8},     {mil::UINT16, DType::U16, 16},    {mil::UINT32, DType::U32, 32},
    {mil::UINT64, DType::U64, 64},
};

const Element* element_of(const mil::Type& type) {
  const Element* found = std::ranges::find(elements, type.tensor().data_type(), &Element::code);
  return found == std::end(elements) ? nullptr : found;
}

// What lies at a constant's offset in a weight file.
struct BlobHeader {
  static constexpr std::uint32_t expected_sentinel = 0xdeadbeef;
  std::uint32_t sentinel, type;
  std::uint64_t size, offset;
};

template <class Field>
Tensor listed(Builder& builder, DType dtype, const Field& field) {
  return builder.constant(dtype, {field.values_size()}, field.values().data());
}

// Absent if the elements are bytes.
Tensor listed_numbers(Builder& builder, const mil::TensorValue& value) {
  if (value.has_floats()) return listed(builder, DType::F32, value.floats());
  if (value.has_doubles()) return listed(builder, DType::F64, value.doubles());
  if (value.has_longs()) return listed(builder, DType::I64, value.longs());
  if (value.has_bools()) return listed(builder, DType::Bool, value.bools());
  return value.has_bytes() ? Tensor() : listed(builder, DType::I32, value.ints());
}

Tensor from_bytes(Builder& builder, const SharedBytes& data, const Element& element, const Shape& shape) {
  const auto weight = [&](DType dtype, const Shape& sizes) {
    const bool aligned = reinterpret_cast<std::uintptr_t>(data.bytes.data()) % size_of(dtype) == 0;
    if (!data.owner || !aligned) return builder.constant(dtype, sizes, data.bytes.data());
    return builder.weight(std::make_shared<Weight>(TensorType{dtype, sizes}, data.bytes, data.owner));
  };
  if (element.bits < 8) return unpack(weight(DType::U8, {std::ssize(data.bytes)}), element.bits, element.dtype, shape);
  return cast(weight(element.dtype == DType::Bool ? DType::U8 : element.dtype, shape), element.dtype);
}

}  // namespace

std::optional<DType> declared_dtype(const mil::Type& type) {
  const Element* element = element_of(type);
  return element ? std::optional(element->dtype) : std::nullopt;
}

std::optional<Integers> declared_sizes(const mil::Type& type) {
  if (!type.has_tensor() || type.tensor().rank() != type.tensor().dimensions_size()) return std::nullopt;
  Integers sizes;
  for (const mil::Dimension& dimension : type.tensor().dimensions()) {
    const std::uint64_t size = dimension.constant().size();
    expect(size <= any_size.max, "an axis cannot have size ", size);
    sizes.push_back(dimension.has_constant() ? static_cast<int64_t>(size) : open_size);
  }
  return sizes;
}

Value Literals::read(Builder& builder, const mil::Value& literal) {
  const mil::TensorValue& immediate = literal.immediate().tensor();
  if (literal.type().tensor().data_type() == mil::STRING) {
    Value value;
    value.strings.assign(immediate.strings().values().begin(), immediate.strings().values().end());
    return value;
  }

  const Element* element = element_of(literal.type());
  if (!element) {
    fail(GMILL_UNSUPPORTED, "constants of type ", mil::DataType_Name(literal.type().tensor().data_type()),
         " are not supported");
  }
  const std::optional<Integers> sizes = declared_sizes(literal.type());
  expect(sizes && std::ranges::count(*sizes, open_size) == 0, "a constant's shape is not given");
  const Shape shape(sizes->begin(), sizes->end());
  const Dim count = element_count(shape);
  const int64_t size = ceil_div(count * element->bits, Dim(8)).value();
  if (literal.has_blob())
    return from_bytes(builder, blob(literal.blob().file_name(), literal.blob().offset(), size), *element, shape);
  if (const Tensor numbers = listed_numbers(builder, immediate)) {
    expect(numbers.size(0) == count, "a constant of shape ", shape, " has ", numbers.size(0), " elements");
    return cast(reshape(numbers, shape), element->dtype);
  }
  const std::string& bytes = immediate.bytes().values();
  expect(std::ssize(bytes) == size, "a constant of shape ", shape, " needs ", size, " bytes, but has ", bytes.size());
  return from_bytes(builder, {std::as_bytes(std::span(bytes))}, *element, shape);
}

SharedBytes Literals::blob(const std::string& file_name, std::uint64_t offset, int64_t size) {
  constexpr std::string_view folder = "@model_path/", lfs_pointer = "version https:";
  const std::string location = file_name.substr(file_name.starts_with(folder) ? folder.size() : 0);
  const std::span<const std::byte> file = files_.open(location).bytes;
  const std::string subject = cat("the weight file '", location, "'");
  expect(!std::string_view(reinterpret_cast<const char*>(file.data()), file.size()).starts_with(lfs_pointer), subject,
         " is a Git LFS pointer, so fetch the file that it stands for");
  BlobHeader header{};
  expect(offset <= file.size() && sizeof header <= file.size() - offset, "the offset ", offset,
         " is out of range: ", subject, " has only ", file.size(),
         " bytes, so it is truncated or belongs to another model");
  std::memcpy(&header, file.data() + offset, sizeof header);
  expect(header.sentinel == BlobHeader::expected_sentinel, subject, " has no blob at offset ", offset,
         ", so it is damaged or belongs to another model");
  expect(std::cmp_equal(header.size, size), "the blob at offset ", offset, " of ", subject, " has ", header.size,
         " bytes, but the constant needs ", size);
  return files_.read(location, header.offset, header.size);
}

}  // namespace gmill::coreml::ops

#include "runtime/ir/tensor_type.hpp"

#include <array>

#include "kernels/panels.hpp"

namespace gmill {
namespace {

struct TypeInfo {
  gmill_type code;
  const char* name;
};

constexpr std::array<TypeInfo, static_cast<size_t>(DType::Count)> types{{
    {GMILL_FLOAT32, "float32"},
    {GMILL_FLOAT16, "float16"},
    {GMILL_BFLOAT16, "bfloat16"},
    {GMILL_FLOAT64, "float64"},
    {GMILL_INT8, "int8"},
    {GMILL_INT16, "int16"},
    {GMILL_INT32, "int32"},
    {GMILL_INT64, "int64"},
    {GMILL_UINT8, "uint8"},
    {GMILL_UINT16, "uint16"},
    {GMILL_UINT32, "uint32"},
    {GMILL_UINT64, "uint64"},
    {GMILL_BOOL, "bool"},
}};

// The elements that one matrix fills in panels, or a bound on that where its sizes vary.
Dim packed_matrix_size(const Dim& depth, const Dim& columns) {
  if (depth.is_constant() && columns.is_constant()) {
    // The checked product comes first, so that the plain arithmetic below cannot overflow.
    static_cast<void>((depth + 1) * (columns + 2 * panel_width) * 2);
    return Panels(depth.value(), columns.value()).size;
  }
  return (depth + 1) * ceil_div(columns, panel_width) * panel_width + panel_width;
}

}  // namespace

Dim byte_size(const TensorType& type) {
  if (type.storage == Storage::Strided) return element_count(type.shape) * size_of(type.dtype);
  const auto matrix = type.shape.end() - 2;
  return element_count({type.shape.begin(), matrix}) * packed_matrix_size(matrix[0], matrix[1]) * size_of(type.dtype);
}

gmill_type to_public(DType type) { return types[static_cast<size_t>(type)].code; }

std::optional<DType> from_public(gmill_type type) {
  for (size_t i = 0; i < types.size(); ++i) {
    if (types[i].code == type) return static_cast<DType>(i);
  }
  return std::nullopt;
}

const char* name_of(DType type) { return types[static_cast<size_t>(type)].name; }
std::string to_string(DType type) { return name_of(type); }
std::string to_string(const TensorType& type) { return cat(type.dtype, type.shape); }

}  // namespace gmill

#include "runtime/graph/tensors.hpp"

#include <algorithm>

#include "runtime/memory.hpp"

namespace gmill {
namespace {

void copy_from_axis(const kernels::Kernels& kernels, const gmill_tensor& from, const gmill_tensor& to, size_t axis,
                    const std::byte* source, std::byte* target) {
  const int64_t size = size_of(dtype_of(from));
  if (axis + 2 < from.rank) {
    for (int64_t i = 0; i < from.shape[axis]; ++i) {
      copy_from_axis(kernels, from, to, axis + 1, source + i * from.strides[axis] * size,
                     target + i * to.strides[axis] * size);
    }
    return;
  }
  const size_t last = from.rank - 1;
  kernels.copy(size, axis < last ? from.shape[axis] : 1, from.shape[last],
               {source, from.strides[axis], from.strides[last]}, {target, to.strides[axis], to.strides[last]});
}

gmill_tensor row_major_at(gmill_tensor tensor, void* data) {
  fill_row_major_strides(tensor);
  tensor.data = data;
  return tensor;
}

constexpr std::pair<gmill_type, const char*> types_of_constants[] = {
    {GMILL_INT1, "int1"},         {GMILL_INT2, "int2"},         {GMILL_INT4, "int4"},
    {GMILL_UINT1, "uint1"},       {GMILL_UINT2, "uint2"},       {GMILL_UINT3, "uint3"},
    {GMILL_UINT4, "uint4"},       {GMILL_UINT6, "uint6"},       {GMILL_INDEXED1, "indexed1"},
    {GMILL_INDEXED2, "indexed2"}, {GMILL_INDEXED4, "indexed4"}, {GMILL_INDEXED8, "indexed8"}};

}  // namespace

const char* name_of(gmill_type type) {
  if (const std::optional<DType> dtype = from_public(type)) return name_of(*dtype);
  for (const auto& [code, name] : types_of_constants) {
    if (code == type) return name;
  }
  return nullptr;
}

int bits_of(gmill_type type) { return name_of(type) ? type & 0xff : 0; }

gmill_tensor describe_tensor(const std::string& name, const TensorType& type) {
  gmill_tensor tensor{.type = to_public(type.dtype), .rank = type.shape.size(), .name = name.c_str()};
  std::ranges::transform(type.shape, tensor.shape,
                         [](const Dim& size) { return size.constant().value_or(GMILL_DYNAMIC); });
  return tensor;
}

void set_shape(gmill_tensor& tensor, const Operand& operand) {
  tensor.type = to_public(operand.dtype);
  tensor.rank = operand.rank;
  std::copy_n(operand.shape.begin(), operand.rank, tensor.shape);
}

DType dtype_of(const gmill_tensor& tensor) {
  const std::optional<DType> dtype = from_public(tensor.type);
  if (!dtype && name_of(tensor.type)) fail(GMILL_INVALID_ARGUMENT, name_of(tensor.type), " is only for constants");
  if (!dtype) fail(GMILL_INVALID_ARGUMENT, static_cast<int64_t>(tensor.type), " is not a type of element");
  return *dtype;
}

int64_t spanned_bytes(const gmill_tensor& tensor) {
  if (tensor.rank > GMILL_MAX_RANK) fail(GMILL_INVALID_ARGUMENT, "a tensor cannot have ", tensor.rank, " axes");
  const bool is_strided = has_strides(tensor);
  Dim count = 1, reach = 1;
  for (size_t axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] < 0) fail(GMILL_INVALID_ARGUMENT, "axis ", axis, " of a tensor has no size");
    if (tensor.strides[axis] < 0) fail(GMILL_INVALID_ARGUMENT, "axis ", axis, " of a tensor has a negative stride");
    count = count * tensor.shape[axis];
    if (is_strided) reach = reach + Dim(tensor.shape[axis] - 1) * tensor.strides[axis];
  }
  const int64_t bits = name_of(tensor.type) ? bits_of(tensor.type) : 8 * size_of(dtype_of(tensor));
  return ceil_div((is_strided && count != 0 ? reach : count) * bits, Dim(8)).value();
}

int64_t expect_room(const gmill_tensor& tensor, std::string_view name) {
  const int64_t needed = spanned_bytes(tensor);
  const size_t available = tensor.data ? tensor.size : 0;
  if (std::cmp_less(available, needed)) {
    fail(GMILL_INVALID_ARGUMENT, "'", name, "' needs ", needed, " bytes, but its buffer has ", available);
  }
  return needed;
}

bool has_strides(const gmill_tensor& tensor) {
  return std::any_of(tensor.strides, tensor.strides + tensor.rank, [](int64_t stride) { return stride != 0; });
}

bool is_row_major(const gmill_tensor& tensor) {
  if (!has_strides(tensor)) return true;
  bool is_dense = true;
  std::uint64_t stride = 1;
  for (size_t axis = tensor.rank; axis-- > 0; stride *= tensor.shape[axis]) {
    is_dense &= tensor.shape[axis] == 1 || static_cast<std::uint64_t>(tensor.strides[axis]) == stride;
  }
  return is_dense || stride == 0;
}

bool may_overlap_itself(const gmill_tensor& tensor) {
  for (size_t axis = 0; axis < tensor.rank; ++axis) {
    int64_t inner_reach = 0;
    for (size_t other = 0; other < tensor.rank; ++other) {
      if (other != axis && tensor.strides[other] <= tensor.strides[axis])
        inner_reach += (tensor.shape[other] - 1) * tensor.strides[other];
    }
    if (tensor.shape[axis] > 1 && tensor.strides[axis] <= inner_reach) return true;
  }
  return false;
}

void fill_row_major_strides(gmill_tensor& tensor) {
  std::uint64_t stride = 1;
  for (size_t axis = tensor.rank; axis-- > 0; stride *= tensor.shape[axis])
    tensor.strides[axis] = static_cast<int64_t>(stride);
}

void copy_tensor(const kernels::Kernels& kernels, const gmill_tensor& from, const gmill_tensor& to) {
  copy_from_axis(kernels, from, to, 0, static_cast<const std::byte*>(from.data), static_cast<std::byte*>(to.data));
}

void gather_tensor(const kernels::Kernels& kernels, const gmill_tensor& from, void* to) {
  copy_tensor(kernels, from, row_major_at(from, to));
}

void scatter_tensor(const kernels::Kernels& kernels, void* from, const gmill_tensor& to) {
  copy_tensor(kernels, row_major_at(to, from), to);
}

std::shared_ptr<const Weight> copy_as_weight(const gmill_tensor& tensor, std::string_view name) {
  expect_room(tensor, name);
  const TensorType type{dtype_of(tensor), {tensor.shape, tensor.shape + tensor.rank}};
  const auto block = std::make_shared<Block>(byte_size(type).value());
  if (is_row_major(tensor)) {
    std::copy_n(static_cast<const std::byte*>(tensor.data), block->size(), block->data());
  } else {
    gather_tensor(kernels::baseline_kernels(), tensor, block->data());
  }
  return std::make_shared<Weight>(type, block->bytes(), block);
}

}  // namespace gmill

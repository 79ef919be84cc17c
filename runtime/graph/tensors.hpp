// Arrays as callers describe them.
#pragma once

#include "kernels/kernels.hpp"
#include "runtime/ir/step.hpp"

namespace gmill {

// Sizes that can vary are GMILL_DYNAMIC.
gmill_tensor describe_tensor(const std::string& name, const TensorType& type);
void set_shape(gmill_tensor& tensor, const Operand& operand);

// These two know the types that only constants have. They give null or 0 for a value that is no type.
const char* name_of(gmill_type type);
int bits_of(gmill_type type);

// These throw if the description is impossible.
DType dtype_of(const gmill_tensor& tensor);
int64_t spanned_bytes(const gmill_tensor& tensor);
// The same, but it also throws unless the buffer holds them.
int64_t expect_room(const gmill_tensor& tensor, std::string_view name);

bool has_strides(const gmill_tensor& tensor);
bool is_row_major(const gmill_tensor& tensor);
// False if each axis steps over all those with shorter strides.
bool may_overlap_itself(const gmill_tensor& tensor);
void fill_row_major_strides(gmill_tensor& tensor);

// Between two tensors of one type and shape, which both have strides.
void copy_tensor(const kernels::Kernels& kernels, const gmill_tensor& from, const gmill_tensor& to);
// Between a tensor that has strides, and the same elements in row-major order.
void gather_tensor(const kernels::Kernels& kernels, const gmill_tensor& from, void* to);
void scatter_tensor(const kernels::Kernels& kernels, void* from, const gmill_tensor& to);

// A row-major copy. It throws as those above do.
std::shared_ptr<const Weight> copy_as_weight(const gmill_tensor& tensor, std::string_view name);

}  // namespace gmill

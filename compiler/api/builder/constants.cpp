// Constants, in all the forms that callers have them.
#include "compiler/builder/constants.hpp"

#include <algorithm>
#include <cmath>

#include "compiler/api/builder/handles.hpp"
#include "compiler/lower/compact.hpp"
#include "runtime/graph/tensors.hpp"

using namespace gmill;
using namespace gmill::building;

namespace {

// The class flags of gmill_type.
constexpr int signed_flag = 0x20000, unsigned_flag = 0x40000, indexed_flag = 0x80000;

Shape fixed_shape(const int64_t* sizes, size_t rank) {
  demand(rank <= GMILL_MAX_RANK, "a constant cannot have ", rank, " axes; the most is ", GMILL_MAX_RANK);
  Shape shape;
  for (const int64_t size : required_array(sizes, rank, "shape")) shape.emplace_back(bounded(size, 0, "a size"));
  return shape;
}

void check_tensor(const gmill_tensor* tensor, const char* role) { expect_room(required(tensor, role), role); }

std::shared_ptr<const Weight> copy_of(const gmill_tensor* tensor, const char* role) {
  check_tensor(tensor, role);
  // These two throw.
  plain_type(tensor->type);
  fixed_shape(tensor->shape, tensor->rank);
  return copy_as_weight(*tensor, role);
}

Tensor codes_of(Builder& core, const gmill_tensor* tensor, const char* role) {
  check_tensor(tensor, role);
  demand(is_row_major(*tensor), "'", role, "' is ", name_of(tensor->type), ", so it must be row-major");
  const Shape shape = fixed_shape(tensor->shape, tensor->rank);
  const int bits = bits_of(tensor->type);
  const Tensor bytes = core.constant(DType::U8, {ceil_div(element_count(shape) * bits, Dim(8))}, tensor->data);
  return lower::unpack(bytes, bits, (tensor->type & signed_flag) != 0 ? DType::I8 : DType::U8, shape);
}

Tensor constant_of(Builder& core, const gmill_tensor* tensor, const char* role) {
  check_tensor(tensor, role);
  demand((tensor->type & indexed_flag) == 0, "'", role, "' is ", name_of(tensor->type), ", which needs a palette");
  return bits_of(tensor->type) < 8 ? codes_of(core, tensor, role) : core.weight(copy_of(tensor, role));
}

std::vector<int64_t> indices_of(const gmill_tensor* tensor, const char* role, const Shape& shape) {
  Builder scratch;
  const Tensor indices = constant_of(scratch, tensor, role);
  demand(is_integer(indices.dtype()), "'", role, "' must hold integers, not ", indices.dtype());
  scratch.constraints().equal(indices.shape(), shape, cat("the shape of '", role, "'"));
  return integers_of(indices);
}

Tensor vector_of(Builder& core, const gmill_tensor* tensor, const char* role) {
  const Tensor elements = constant_of(core, tensor, role);
  lower::expect_rank(elements, 1, cat("'", role, "'"));
  return elements;
}

int64_t within(int64_t coordinate, const Dim& size) {
  demand(0 <= coordinate && coordinate < size.value(), "the coordinate ", coordinate, " is outside an axis of size ",
         size);
  return coordinate;
}

}  // namespace

gmill_status gmill_builder_scalar(gmill_builder* builder, gmill_type type, double number, gmill_value** result) {
  return build(builder, "scalar", result, [&](gmill_builder& b) {
    const DType dtype = plain_type(type);
    const double count = dtype == DType::Bool ? 2 : std::exp2(bits_of(type));
    const double least = is_signed_integer(dtype) ? -count / 2 : 0;
    demand(is_float(dtype) || (std::trunc(number) == number && least <= number && number < least + count), dtype,
           " cannot hold ", std::to_string(number));
    return b.core.scalar(dtype, number);
  });
}

gmill_status gmill_builder_constant(gmill_builder* builder, const gmill_tensor* elements, gmill_value** result) {
  return build(builder, "constant", result,
               [&](gmill_builder& b) { return constant_of(b.core, elements, "elements"); });
}

gmill_status gmill_builder_indexed_constant(gmill_builder* builder, const gmill_tensor* indices,
                                            const gmill_tensor* palette, gmill_value** result) {
  return build(builder, "indexed_constant", result, [&](gmill_builder& b) {
    check_tensor(indices, "indices");
    const int bits = bits_of(indices->type);
    demand((indices->type & (indexed_flag | unsigned_flag)) != 0 && bits <= 8, "the indices cannot be ",
           name_of(indices->type));
    const Tensor table = vector_of(b.core, palette, "palette");
    b.core.constraints().equal(table.size(0), 1 << bits, "the length of the palette");
    return gather(table, cast(codes_of(b.core, indices, "indices"), DType::I32), 0);
  });
}

gmill_status gmill_builder_coo_constant(gmill_builder* builder, size_t rank, const int64_t* shape,
                                        const gmill_tensor* coordinates, const gmill_tensor* elements,
                                        gmill_value** result) {
  return build(builder, "coo_constant", result, [&](gmill_builder& b) {
    const Shape sizes = fixed_shape(shape, rank);
    element_count(sizes);  // It throws on overflow.
    const Tensor listed = vector_of(b.core, elements, "elements");
    const std::vector<int64_t> all = indices_of(coordinates, "coordinates", {listed.size(0), std::ssize(sizes)});
    std::vector<int64_t> places(listed.size(0).value());
    for (size_t i = 0; i < all.size(); ++i)
      places[i / rank] = places[i / rank] * shape[i % rank] + within(all[i], sizes[i % rank]);
    return lower::sparse(listed, places, sizes);
  });
}

gmill_status gmill_builder_csr_constant(gmill_builder* builder, const int64_t shape[2], const gmill_tensor* row_starts,
                                        const gmill_tensor* columns, const gmill_tensor* elements,
                                        gmill_value** result) {
  return build(builder, "csr_constant", result, [&](gmill_builder& b) {
    const Shape sizes = fixed_shape(shape, 2);
    const Tensor listed = vector_of(b.core, elements, "elements");
    const std::vector<int64_t> starts = indices_of(row_starts, "row_starts", {sizes[0] + 1});
    std::vector<int64_t> places = indices_of(columns, "columns", listed.shape());
    demand(starts.front() == 0 && starts.back() == std::ssize(places) && std::ranges::is_sorted(starts),
           "'row_starts' must rise from 0 to the number of elements, ", places.size());
    for (int64_t row = 0; row < shape[0]; ++row)
      for (int64_t i = starts[row]; i < starts[row + 1]; ++i) places[i] = row * shape[1] + within(places[i], sizes[1]);
    return lower::sparse(listed, places, sizes);
  });
}

gmill_status gmill_builder_reloadable(gmill_builder* builder, const gmill_tensor* weight, gmill_value** result) {
  return build(builder, "reloadable", result, [&](gmill_builder& b) {
    const std::shared_ptr<const Weight> value = copy_of(weight, "weight");
    check_new_input(b, weight->name);
    b.reloadable[weight->name] = value;
    return b.core.input(weight->name, value->type);
  });
}

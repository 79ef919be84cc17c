// Rearranging whole tensors.
#include "compiler/api/builder/handles.hpp"
#include "compiler/lower/shaping.hpp"

using namespace gmill;
using namespace gmill::building;
using namespace gmill::lower;

namespace {

PadMode core_mode(gmill_pad_mode mode) {
  switch (mode) {
    case GMILL_PAD_CONSTANT: return PadMode::Constant;
    case GMILL_PAD_REFLECT: return PadMode::Reflect;
    case GMILL_PAD_REPLICATE: return PadMode::Edge;
  }
  unknown_kind(mode);
}

}  // namespace

gmill_status gmill_builder_shape(gmill_builder* builder, const gmill_value* x, gmill_value** result) {
  return build(builder, "shape", result, [&](gmill_builder& b) {
    const Tensor input = b.read(x);
    return b.core.from_dims(input.shape(), {input.rank()}, DType::I32);
  });
}

gmill_status gmill_builder_reshape(gmill_builder* builder, const gmill_value* x, size_t rank, const int64_t* shape,
                                   gmill_value** result) {
  return build(builder, "reshape", result, [&](gmill_builder& b) {
    Shape sizes;
    for (const int64_t size : required_array(shape, rank, "shape")) sizes.emplace_back(bounded(size, -1, "a size"));
    return reshape_inferring(b.read(x), sizes);
  });
}

gmill_status gmill_builder_reshape_dynamic(gmill_builder* builder, const gmill_value* x, const gmill_value* shape,
                                           gmill_value** result) {
  return build(builder, "reshape_dynamic", result, [&](gmill_builder& b) {
    const Tensor input = b.read(x), sizes = b.read_integers(shape, "shape");
    expect_rank(sizes, 1, "'shape'");
    return reshape_inferring(input, to_sizes(sizes, {-1, any_size.max}));
  });
}

gmill_status gmill_builder_transpose(gmill_builder* builder, const gmill_value* x, size_t count, const int64_t* axes,
                                     gmill_value** result) {
  return build(builder, "transpose", result, [&](gmill_builder& b) {
    const Tensor input = b.read(x);
    return permute(input, axes_of(axes, count, input.rank()));
  });
}

gmill_status gmill_builder_squeeze(gmill_builder* builder, const gmill_value* x, size_t count, const int64_t* axes,
                                   gmill_value** result) {
  return build(builder, "squeeze", result, [&](gmill_builder& b) {
    const Tensor input = b.read(x);
    return squeeze(input, axes_of(axes, count, input.rank()));
  });
}

gmill_status gmill_builder_unsqueeze(gmill_builder* builder, const gmill_value* x, size_t count, const int64_t* axes,
                                     gmill_value** result) {
  return build(builder, "unsqueeze", result, [&](gmill_builder& b) {
    demand(count <= GMILL_MAX_RANK, "it cannot add ", count, " axes");
    const Tensor input = b.read(x);
    return unsqueeze(input, axes_of(axes, count, input.rank() + static_cast<int>(count)));
  });
}

gmill_status gmill_builder_concatenate(gmill_builder* builder, size_t count, gmill_value* const* parts, int64_t axis,
                                       gmill_value** result) {
  return build(builder, "concatenate", result, [&](gmill_builder& b) {
    demand(count > 0, "there is nothing to join");
    Tensors all;
    for (const gmill_value* part : required_array(parts, count, "parts"))
      all.push_back(b.read_like(part, "a part", b.read(parts[0], "a part")));
    return concat(all, resolve_axis(axis, all[0].rank()));
  });
}

gmill_status gmill_builder_pad(gmill_builder* builder, gmill_pad_mode mode, const gmill_value* x, size_t count,
                               const int64_t* before, const int64_t* after, const gmill_value* fill,
                               gmill_value** result) {
  return build(builder, "pad", result, [&](gmill_builder& b) {
    Tensor y = b.read(x);
    demand(std::cmp_less_equal(count, y.rank()), "it cannot pad ", count, " axes of ", y.shape());
    demand(!fill || mode == GMILL_PAD_CONSTANT, "only constant padding takes a fill");
    const Tensor filling = b.read_optional(fill, "fill", y);
    const std::span leading = required_array(before, count, "before"), trailing = required_array(after, count, "after");
    for (size_t i = 0; i < count; ++i) {
      y = pad(y, y.rank() - static_cast<int>(count - i), bounded(leading[i], 0, "a padding"),
              bounded(trailing[i], 0, "a padding"), core_mode(mode), filling);
    }
    return y;
  });
}

// Changes of type.
#include "compiler/onnx/operators.hpp"

namespace gmill::onnx {
namespace {

// Models widen their 16-bit floats in order to keep precision, so nothing is rounded on the way.
Values converted(const Call& n, DType dtype) {
  const Tensor unrounded = n.value(0).unrounded;
  if (unrounded && dtype == n[0].dtype()) return {n.value(0)};
  return {cast(unrounded && dtype == DType::F32 ? unrounded : n[0], dtype)};
}

Values cast_like(const Call& n) {
  if (n.value(1).narrow_bits > 0) fail(GMILL_UNSUPPORTED, "casts to integers of under 8 bits are not supported");
  return converted(n, n[1].dtype());
}

constexpr Operator table[] = {
    {"BitCast", [](const Call& n) { return reinterpret(n[0], to_dtype(n.element("to"))); }},
    {"Cast", [](const Call& n) { return converted(n, to_dtype(n.element("to"))); }},
    {"CastLike", cast_like},
    {"Identity", [](const Call& n) { return Values{n.value(0)}; }},
};

}  // namespace

Operators cast_operators() { return table; }

}  // namespace gmill::onnx

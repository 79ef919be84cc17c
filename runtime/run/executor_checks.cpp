// The part of Executor that looks for NaNs and infinities.
#include <algorithm>

#include "runtime/ops/describe.hpp"
#include "runtime/run/executor.hpp"

namespace gmill {
namespace {

// `exponent` has the bits that are all set in a NaN or an infinity.
template <class Bits>
bool is_finite_from_axis(const Operand& operand, int axis, const Bits* data, Bits exponent) {
  if (axis == operand.rank) return (*data & exponent) != exponent;
  const int64_t distinct = operand.strides[axis] == 0 ? 1 : operand.shape[axis];
  for (int64_t i = 0; i < distinct; ++i) {
    if (!is_finite_from_axis(operand, axis + 1, data + i * operand.strides[axis], exponent)) return false;
  }
  return true;
}

bool is_finite(const Operand& operand, const Frame& frame) {
  const auto check = [&]<class Bits>(Bits exponent) {
    return is_finite_from_axis(operand, 0, frame.at<const Bits>(operand.address), exponent);
  };
  if (operand.count() == 0) return true;
  switch (operand.dtype) {
    case DType::F16: return check(std::uint16_t{0x7c00});
    case DType::BF16: return check(std::uint16_t{0x7f80});
    case DType::F32: return check(std::uint32_t{0x7f800000});
    case DType::F64: return check(std::uint64_t{0x7ff0000000000000});
    default: return true;
  }
}

}  // namespace

void Executor::check_values(size_t task) {
  const Node& node = schedule_.placed.tasks[task].node;
  const auto is_faulty = [&](ValueId value) {
    const bool is_plain = schedule_.placed.values[value].type.storage == Storage::Strided;
    return is_plain && !is_finite(resolve(value), {bases_.data()});
  };
  if (std::ranges::none_of(node.outputs, is_faulty)) return;
  std::string origin;
  for (const ValueId value : node.inputs) {
    const Buffer& buffer = schedule_.placed.buffers[schedule_.placed.placements[value].buffer];
    if (buffer.kind != Buffer::Input || !is_faulty(value)) continue;
    origin = cat(" from input '", schedule_.function.inputs[buffer.index].name, "'");
  }
  fail(GMILL_INVALID_DATA, "step ", task, ", ", describe(node.op), ", gives a NaN or an infinity", origin);
}

}  // namespace gmill

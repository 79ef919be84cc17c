#include "runtime/ops/registry.hpp"

#include <algorithm>
#include <array>

#include "runtime/ops/attention.hpp"
#include "runtime/ops/bits.hpp"
#include "runtime/ops/coded.hpp"
#include "runtime/ops/control.hpp"
#include "runtime/ops/conv.hpp"
#include "runtime/ops/cumulative.hpp"
#include "runtime/ops/dims.hpp"
#include "runtime/ops/fft.hpp"
#include "runtime/ops/gather.hpp"
#include "runtime/ops/history.hpp"
#include "runtime/ops/integer.hpp"
#include "runtime/ops/lines.hpp"
#include "runtime/ops/loop.hpp"
#include "runtime/ops/map.hpp"
#include "runtime/ops/matmul.hpp"
#include "runtime/ops/movement.hpp"
#include "runtime/ops/pool.hpp"
#include "runtime/ops/recurrent.hpp"
#include "runtime/ops/scatter.hpp"
#include "runtime/ops/search.hpp"
#include "runtime/ops/unpack.hpp"

namespace gmill {
namespace {

template <class Operator>
Op with_defaults() {
  return Operator{};
}

template <class... Operators>
struct Table {
  static constexpr std::array names{Operators::name...};
  static constexpr std::array defaults{&with_defaults<Operators>...};
};

using Registry =
    Table<Map, View, Unpack, Reshape, Conv, MatMul, Concat, Pack, Pool, Reduce, Softmax, Norm, Attention, Recurrent,
          Gather, GatherElements, Scatter, Resample, Dims, BindDims, Iota, If, Loop, TopK, NonZero, Suppress,
          Cumulative, Fft, Reinterpret, Random, IntegerMatMul, IntegerConv, CodedMatMul, CodedConv, History>;

}  // namespace

std::span<const std::string_view> operator_names() { return Registry::names; }

Op make_op(std::string_view name, std::span<const Attribute> attributes) {
  const size_t index = std::ranges::find(Registry::names, name) - Registry::names.begin();
  expect(index < Registry::names.size(), "the operator '", name, "' is not known");
  return Registry::defaults[index]().with(attributes);
}

}  // namespace gmill

#include "runtime/graph/input_shapes.hpp"

#include <algorithm>
#include <utility>

namespace gmill {

InputShapes::InputShapes(const Function& function, size_t state_count)
    : function_(function),
      earlier_(function.symbols.size() + state_count),
      marks_(earlier_.size(), -1),
      binders_(function.symbols.size()) {
  // Shape rules have relied on the ranges, so even a symbol that nothing binds must lie within its own.
  for (const auto& symbol : function.symbols)
    symbols_.push_back(std::clamp<int64_t>(0, symbol->range.min, symbol->range.max));
  symbols_.resize(earlier_.size());
  for (const Input& input : std::span(function.inputs).first(function.inputs.size() - state_count)) {
    std::vector<Axis>& axes = axes_.emplace_back();
    const ShapeChoices* choices = shape_choices(function, input.name);
    listed_.emplace_back();
    if (choices) listed_.back() = choices->listed;
    for (const Dim& size : function.type(input.value).shape) {
      const auto [min, max] = size.range();
      const bool has_default = choices && !choices->usual.empty();
      const int64_t usual = min == max ? min : has_default ? choices->usual[axes.size()] : GMILL_DYNAMIC;
      axes.push_back({{std::max<int64_t>(min, 0), max}, size.symbol() ? size.symbol()->id : -1, usual});
      are_set_ &= size.is_constant();
    }
  }
}

void InputShapes::copy_from(const InputShapes& other) {
  std::ranges::copy(other.symbols_, symbols_.begin());
  marks_ = other.marks_;
  are_set_ = other.are_set_;
  is_confined = other.is_confined;
}

void InputShapes::refuse(size_t input, std::span<const int64_t> sizes, const std::string& reason) const {
  std::vector<std::string> allowed;
  for (const auto& [range, symbol, usual] : axes_[input]) {
    const int64_t min = range.min, max = symbol >= 0 && is_confined ? marks_[symbol] : range.max;
    allowed.push_back(min == max           ? cat(min)
                      : max < any_size.max ? cat(min, "..", max)
                      : min > 0            ? cat(min, "..")
                                           : "any");
  }
  fail(GMILL_INVALID_SHAPE, "input '", function_.inputs[input].name, "' has shape ",
       std::vector(sizes.begin(), sizes.end()), ", but must have shape ", allowed, reason);
}

void InputShapes::bind_input(size_t input, std::span<const int64_t> sizes) {
  if (sizes.size() != axes_[input].size()) refuse(input, sizes, "");
  const auto size_at = [&](size_t axis) {
    return sizes[axis] == GMILL_DYNAMIC ? axes_[input][axis].usual : sizes[axis];
  };
  const auto is_given = [&](const std::vector<int64_t>& shape) {
    return std::ranges::all_of(shape, [&](const int64_t& size) { return size == size_at(&size - shape.data()); });
  };
  if (const auto listed = listed_[input];
      !listed.empty() && !takes_unlisted && std::ranges::none_of(listed, is_given)) {
    fail(GMILL_INVALID_SHAPE, "input '", function_.inputs[input].name, "' has shape ",
         std::vector(sizes.begin(), sizes.end()), ", but must have one of the shapes ",
         std::vector(listed.begin(), listed.end()));
  }
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const auto& [range, symbol, usual] = axes_[input][axis];
    const int64_t size = size_at(axis);
    if (size < range.min || size > range.max) refuse(input, sizes, "");
    if (symbol < 0) continue;
    if (is_confined && size > marks_[symbol]) refuse(input, sizes, ", as it was prepared for no more");
    const std::string* binder = std::exchange(binders_[symbol], &function_.inputs[input].name);
    if (binder && symbols_[symbol] != size) {
      refuse(input, sizes, cat(", with axis ", axis, " of size ", symbols_[symbol], " to match '", *binder, "'"));
    }
    symbols_[symbol] = size;
  }
}

std::span<const int64_t> InputShapes::as_compiled(size_t input, Sizes& room) const {
  room.fill(GMILL_DYNAMIC);
  return std::span(room).first(axes_[input].size());
}

std::span<const int64_t> InputShapes::for_batch(size_t input, int64_t batch, Sizes& room) const {
  const std::span<const int64_t> sizes = as_compiled(input, room);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (axes_[input][axis].range.min == axes_[input][axis].range.max) continue;
    if (axis > 0) {
      fail(GMILL_INVALID_SHAPE, "axis ", axis, " of input '", function_.inputs[input].name,
           "' can vary, so a batch size does not settle its shape");
    }
    room[0] = batch;
  }
  return sizes;
}

std::span<const int64_t> InputShapes::present_or_largest(size_t input, Sizes& room) const {
  const std::span<const int64_t> sizes = as_compiled(input, room);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const auto& [range, symbol, usual] = axes_[input][axis];
    if (!are_set_ && range.max >= any_size.max) {
      fail(GMILL_INVALID_SHAPE, "axis ", axis, " of input '", function_.inputs[input].name,
           "' was compiled with no upper limit, so it needs a bound");
    }
    room[axis] = are_set_ && symbol >= 0 ? symbols_[symbol] : range.max;
  }
  return sizes;
}

bool InputShapes::has_batch_axis_for(int64_t batch) const {
  return std::ranges::any_of(axes_, [&](const std::vector<Axis>& axes) {
    return !axes.empty() && (axes[0].range.min < axes[0].range.max || axes[0].range.min == batch);
  });
}

bool InputShapes::are_within_mark() const {
  const auto is_within = [&](const Axis& axis) {
    return axis.symbol < 0 || symbols_[axis.symbol] <= marks_[axis.symbol];
  };
  return std::ranges::all_of(axes_, [&](const auto& axes) { return std::ranges::all_of(axes, is_within); });
}

}  // namespace gmill

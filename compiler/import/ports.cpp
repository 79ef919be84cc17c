#include "compiler/import/ports.hpp"

#include <algorithm>

#include "compiler/builder/constants.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/lower/vocabulary.hpp"
#include "runtime/spelling.hpp"

namespace gmill {
namespace {

using lower::equal;
using lower::joined;

// What both the model and the caller allow.
std::vector<Range> axis_ranges(const InputPort& port, const std::vector<Range>* asked) {
  if (!port.shape && !asked) {
    fail(GMILL_INVALID_ARGUMENT, "the model does not give the rank of its input '", port.name, "': give its shape");
  }
  const std::vector<Range> declared = port.shape ? *port.shape : std::vector(asked->size(), any_size);
  if (asked && asked->size() != declared.size()) {
    fail(GMILL_INVALID_SHAPE, "the input '", port.name, "' has ", declared.size(), " axes, not ", asked->size());
  }
  std::vector<Range> ranges;
  for (size_t axis = 0; axis < declared.size(); ++axis) {
    const Range own = declared[axis];
    const Range wanted = asked ? (*asked)[axis] : own;
    ranges.push_back({std::max(own.min, wanted.min), std::min(own.max, wanted.max)});
    if (ranges.back().min <= ranges.back().max) continue;
    const auto words = [](Range range) {
      return range.min == range.max ? cat(range.min) : cat(range.min, "..", range.max);
    };
    fail(GMILL_INVALID_SHAPE, "axis ", axis, " of the input '", port.name, "' has size ", words(own), ", not ",
         words(wanted));
  }
  return ranges;
}

Tensor pinned_input(Builder& builder, const InputPort& port, const std::shared_ptr<const Weight>& weight) {
  const DType dtype = port.dtype;
  Tensor value = builder.weight(weight);
  // One number fits any rank.
  if (port.shape && element_count(value.shape()) == 1) value = reshape(value, Shape(port.shape->size(), 1));
  std::vector<Range> sizes;
  for (const Dim& size : value.shape()) sizes.push_back(size.range());
  axis_ranges(port, &sizes);
  const Tensor converted = cast(value, dtype);
  if (!is_float(dtype) && value.dtype() != dtype) {
    const Tensor kept = equal(cast(converted, DType::F64), cast(value, DType::F64));
    if (std::ranges::count(integers_of(kept), 0) > 0) {
      fail(GMILL_INVALID_ARGUMENT, "the input '", port.name, "' is ", dtype, ", which cannot hold the value pinned");
    }
  }
  return converted;
}

// The input's stream axis, or -1. The model's own size for it is forgotten.
int open_stream_axis(InputPort& port, const std::vector<Range>* asked, const CompileOptions& options) {
  const auto found = options.stream_axes.find(port.name);
  if (found == options.stream_axes.end()) return -1;
  const int rank = static_cast<int>(port.shape ? port.shape->size() : axis_ranges(port, asked).size());
  if (found->second < -rank || found->second >= rank)
    fail(GMILL_INVALID_ARGUMENT, "the input '", port.name, "' has ", rank, " axes, so it cannot stream along axis ",
         found->second);
  const int axis = (found->second + rank) % rank;
  if (port.shape) (*port.shape)[axis] = any_size;
  return axis;
}

}  // namespace

Tensor InputDeclarer::declare(InputPort port) {
  if (const auto pin = options_.pins.find(port.name); pin != options_.pins.end()) {
    return pinned_input(builder_, port, pin->second);
  }
  const auto asked = options_.shapes.find(port.name);
  const std::vector<Range>* limits = asked == options_.shapes.end() ? nullptr : &asked->second;
  const int stream_axis = open_stream_axis(port, limits, options_);
  TensorType type{.dtype = port.dtype};
  for (const Range range : axis_ranges(port, limits)) {
    if (type.rank() == stream_axis && options_.least_length > 0) {
      if (!length_) length_ = builder_.symbol("length", {options_.least_length, any_size.max});
      type.shape.push_back(*length_);
      continue;
    }
    type.shape.push_back(range.min == range.max ? range.min
                                                : builder_.symbol(cat(port.name, "[", type.rank(), "]"), range));
  }
  return builder_.input(port.name, type);
}

void check_input_names(const Names& required, const Names& optional, const CompileOptions& options) {
  const auto is_optional = [&](const std::string& name) { return std::ranges::count(optional, name) > 0; };
  const auto check = [&](const std::string& name) {
    if (std::ranges::count(required, name) > 0 || is_optional(name)) return;
    fail(GMILL_INVALID_ARGUMENT, "the model has no input '", name, "'", suggestion(name, joined(required, optional)),
         ": its inputs are ", required);
  };
  for (const auto& [name, ranges] : options.shapes) check(name);
  for (const auto& [name, weight] : options.pins) check(name);
  for (const auto& [name, axis] : options.stream_axes) {
    check(name);
    if (options.pins.contains(name) || is_optional(name))
      fail(GMILL_INVALID_ARGUMENT, "the input '", name, "' is a constant, so it cannot stream");
  }
}

Names wanted_outputs(const Names& own, const std::set<std::string>& tensors, const CompileOptions& options) {
  for (const std::string& name : joined(options.outputs, options.exports)) {
    if (name.empty() || !tensors.contains(name))
      fail(GMILL_INVALID_ARGUMENT, "the model has no tensor '", name, "'", suggestion(name, tensors),
           ": its own outputs are ", own);
  }
  Names outputs = joined(options.outputs.empty() ? own : options.outputs, options.exports);
  std::set<std::string> seen;
  std::erase_if(outputs, [&](const std::string& name) { return !seen.insert(name).second; });
  expect(!outputs.empty(), "the model has no outputs");
  return outputs;
}

void refuse_operators(const std::map<std::string, Names>& nodes) {
  constexpr size_t shown = 3;
  std::string lines;
  for (const auto& [type, names] : nodes) {
    lines += cat("\n  ", type, " at node", names.size() > 1 ? "s" : "");
    for (size_t i = 0; i < std::min(shown, names.size()); ++i) lines += cat(i > 0 ? ", '" : " '", names[i], "'");
    if (names.size() > shown) lines += cat(" and ", names.size() - shown, " more");
  }
  if (!lines.empty()) fail(GMILL_UNSUPPORTED, "the model uses operators that are not supported:", lines);
}

}  // namespace gmill

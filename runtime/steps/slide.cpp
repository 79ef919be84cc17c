#include "runtime/steps/slide.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/ir/size_limit.hpp"

namespace gmill {

Slides::Slides(const std::vector<Window>& windows, StepSetup& setup, Order order) {
  const Shape& result = setup.outputs()[0].shape;
  Axes spatial = row_major(static_cast<int>(windows.size()));
  if (order == Order::Best) std::ranges::stable_partition(spatial, [&](int i) { return result[2 + i] == 1; });
  int place = rank - static_cast<int>(windows.size());
  for (const int i : spatial) {
    const Window& window = windows[i];
    axes_[place] = 2 + i;
    before_slots_[place] = setup.slot(window.before);
    slides_[place] = {.size = window.size, .stride = window.stride, .dilation = window.dilation, .tap_stride = 1};
    for (size_t later = i + 1; later < windows.size(); ++later) slides_[place].tap_stride *= windows[later].size;
    taps_ *= window.size;
    ++place;
  }
}

Slide Slides::resolve(const Sizes& sizes, int place) const {
  Slide slide = slides_[place];
  const int axis = axes_[place];
  if (axis < 0) return slide;
  slide.input = sizes.inputs[0].shape[axis];
  slide.x_stride = sizes.inputs[0].strides[axis];
  slide.output = sizes.outputs[0].shape[axis];
  if (axis > 0) slide.before = sizes.slots[before_slots_[place]];
  // Steps work out the addresses of padding too, though they never read them.
  const auto real = [](int64_t number) { return std::abs(static_cast<double>(number)); };
  const double reach = real(slide.output) * real(slide.stride) + real(slide.size * slide.dilation) + real(slide.before);
  if (reach * (real(slide.x_stride) + 1) > max_reach) fail(GMILL_INVALID_SHAPE, "the padded input is too large");
  return slide;
}

Shape windowed_shape(const TensorType& x, const std::vector<Window>& windows, Constraints& constraints) {
  expect(!windows.empty() && windows.size() <= 3 && x.shape.size() == 2 + windows.size(), "cannot slide ",
         windows.size(), " windows over ", x);
  Shape shape = x.shape;
  Dim taps = 1;
  for (size_t i = 0; i < windows.size(); ++i) {
    shape[2 + i] = window_count(windows[i], shape[2 + i], constraints);
    taps = taps * windows[i].size;
  }
  expect(taps.value() <= max_elements, "a window cannot have ", taps, " taps");
  return shape;
}

}  // namespace gmill

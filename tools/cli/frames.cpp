#include "tools/cli/frames.hpp"

#include <algorithm>
#include <numeric>

#include "tools/cli/output.hpp"

namespace gmill::tools {

Frames::Frames(const gmill_tensor& tensor, size_t axis) : count(tensor.rank > 0 ? tensor.shape[axis] : 1) {
  for (size_t other = 0; other < tensor.rank; ++other) {
    if (other != axis) channels *= tensor.shape[other];
    if (other > axis) inner *= tensor.shape[other];
  }
}

size_t likely_time_axis(const gmill_tensor& tensor) {
  const auto shape = shape_of(tensor);
  const auto likelihood = [](int64_t size) { return size == GMILL_DYNAMIC ? INT64_MAX : size; };
  return shape.empty() ? 0 : std::ranges::max_element(shape, std::less_equal(), likelihood) - shape.begin();
}

void fit_channels(gmill_tensor& tensor, size_t axis, int64_t channels) {
  const std::span shape(tensor.shape, tensor.rank);
  if (const auto open = std::ranges::find(shape, GMILL_DYNAMIC); open != shape.end()) *open = channels;
  std::ranges::replace(shape, GMILL_DYNAMIC, 1);

  const int64_t wanted = Frames(tensor, axis).channels;
  if (wanted == channels) return;
  const std::string counts = "the sound has " + std::to_string(channels) + (channels == 1 ? " channel" : " channels") +
                             " and the model takes " + std::to_string(wanted);
  if (wanted != 1 && (channels != 1 || wanted != 2)) throw Failure(GMILL_INVALID_SHAPE, counts);
  warn(counts + ", so it is " + (wanted == 1 ? "mixed down" : "repeated"));
}

void fill_frames(const gmill_tensor& tensor, size_t axis, std::span<const float> samples, int64_t channels) {
  const Frames frames(tensor, axis);
  for (int64_t frame = 0; frame < frames.count; ++frame) {
    const std::span own = samples.subspan(frame * channels, channels);
    const float mean = std::reduce(own.begin(), own.end()) / static_cast<float>(channels);
    for (int64_t channel = 0; channel < frames.channels; ++channel)
      static_cast<float*>(tensor.data)[frames.index(frame, channel)] =
          frames.channels == channels ? own[channel] : mean;
  }
}

}  // namespace gmill::tools

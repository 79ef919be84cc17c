#include "tools/cli/media.hpp"

#include <algorithm>
#include <cmath>

#include "tools/cli/array_files.hpp"
#include "tools/cli/frames.hpp"
#include "tools/cli/image.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/sound.hpp"
#include "tools/cli/syntax.hpp"

namespace gmill::tools {
namespace {

namespace fs = std::filesystem;

bool names_image(const fs::path& path) { return has_extension(path, {".png", ".jpg", ".jpeg"}); }

Array read_pixels(const fs::path& path) {
  const std::string file = read_file(path);
  try {
    return parse_image(file);
  } catch (const Failure& failure) {
    throw Failure(failure.status(), "cannot read '" + path.string() + "' as an image: " + failure.what());
  }
}

// The sizes that an input wants of a picture, and where its channels lie.
struct ImageForm {
  ImageForm(const Signature& signature, size_t input, int64_t height, int64_t width) {
    const std::span wanted = shape_of(signature.inputs[input]);
    const auto is_colours = [](int64_t size) { return size == 1 || size == 3; };
    const size_t rank = wanted.size();
    is_planar = rank < 3 || wanted[rank - 3] == 3 || (wanted[rank - 3] == 1 && wanted[rank - 1] != 3) ||
                !is_colours(wanted[rank - 1]);
    // With three axes, the first may be a batch of gray pictures.
    const int64_t declared = rank < 3 ? 1 : wanted[is_planar ? rank - 3 : rank - 1];
    channels = declared == 1 || (declared == GMILL_DYNAMIC && rank == 3) ? 1 : 3;
    shape = {height, width};
    if (rank > 2) shape.insert(is_planar ? shape.begin() : shape.end(), channels);
    if (rank > 3) shape.insert(shape.begin(), rank - 3, 1);
    const auto allows = [](int64_t size, int64_t given) { return size == GMILL_DYNAMIC || size == given; };
    if (std::ranges::equal(wanted, shape, allows)) return;
    signature.reject_input(
        input, GMILL_INVALID_SHAPE,
        "is an image " + std::to_string(width) + " wide and " + std::to_string(height) + " high (nothing is resized)");
  }

  std::vector<int64_t> shape;
  int64_t channels;
  bool is_planar;
};

double for_channel(const std::vector<double>& values, int64_t channel, int64_t channels) {
  if (values.size() == 1) return values[0];
  if (std::ssize(values) == channels) return values[channel];
  throw UsageError("--mean and --std take one number, or one for each of the input's " + std::to_string(channels) +
                   " channels");
}

Array read_image(const fs::path& path, const Signature& signature, size_t input, const MediaOptions& options) {
  const gmill_tensor& wanted = signature.inputs[input];
  const Array pixels = read_pixels(path);
  const ImageForm form(signature, input, pixels.shape()[0], pixels.shape()[1]);
  const auto declared =
      std::ranges::find(signature.images, std::string_view(wanted.name), [](const auto& image) { return image.first; });
  const bool is_declared = declared != signature.images.end();
  const bool is_bgr = options.bgr || (is_declared && std::string_view(declared->second) == "BGR");
  const bool is_guessed = !is_declared && is_floating(wanted.type);
  const double white = options.white.value_or(is_guessed ? 1 : 255);
  if (is_guessed && !options.white)
    warn(std::string("the pixels of '") + wanted.name + "' are taken from 0 to 1; --white sets that");

  Array array(wanted.type, form.shape);
  const auto* const bytes = reinterpret_cast<const unsigned char*>(pixels.bytes().data());
  const auto area = static_cast<int64_t>(pixels.count() / 3);
  for (int64_t channel = 0; channel < form.channels; ++channel) {
    const double mean = for_channel(options.mean, channel, form.channels);
    const double deviation = for_channel(options.deviation, channel, form.channels);
    for (int64_t pixel = 0; pixel < area; ++pixel) {
      const unsigned char* const rgb = bytes + 3 * pixel;
      // Gray is the luma of ITU-R BT.601.
      const double level = form.channels == 1 ? (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2]) / 1000.0
                                              : rgb[is_bgr ? 2 - channel : channel];
      const double value = (level * white / 255 - mean) / deviation;
      array.set(form.is_planar ? channel * area + pixel : pixel * form.channels + channel,
                is_floating(wanted.type) ? value : std::round(value));
    }
  }
  return array;
}

Array read_sound(const fs::path& path, const Signature& signature, size_t input, const MediaOptions& options) {
  gmill_tensor tensor = signature.inputs[input];
  if (!is_floating(tensor.type) || tensor.rank == 0)
    signature.reject_input(input, GMILL_INVALID_ARGUMENT, "is a sound");
  Sound sound = Sound::open(path, options.rate);
  std::vector<float> samples, block(4096 * sound.channels());
  while (const int64_t frames = sound.read(block))
    samples.insert(samples.end(), block.begin(), block.begin() + frames * sound.channels());

  const int64_t length = std::ssize(samples) / sound.channels();
  const size_t axis = likely_time_axis(tensor);
  if (tensor.shape[axis] != GMILL_DYNAMIC && tensor.shape[axis] != length)
    signature.reject_input(input, GMILL_INVALID_SHAPE, "is a sound of " + std::to_string(length) + " frames");
  tensor.shape[axis] = length;
  fit_channels(tensor, axis, sound.channels());
  Array array(GMILL_FLOAT32, shape_of(tensor));
  fill_frames(array.tensor(tensor.name), axis, samples, sound.channels());
  return array;
}

}  // namespace

bool names_media(const fs::path& path) {
  return names_image(path) || has_extension(path, {".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff"});
}

Array read_media(const fs::path& path, const Signature& signature, size_t input, const MediaOptions& options) {
  return (names_image(path) ? read_image : read_sound)(path, signature, input, options);
}

}  // namespace gmill::tools

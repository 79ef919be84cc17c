// The input is a file that the command takes for a tensor: .npy, .npz, ONNX's .pb, PNG, JPEG or WAV.
#include "tests/fuzz/exercise.hpp"
#include "tests/fuzz/scratch_folder.hpp"
#include "tools/cli/array_files.hpp"
#include "tools/cli/image.hpp"
#include "tools/cli/sound.hpp"

using namespace gmill;
using namespace gmill::tools;

namespace {

void read(std::string_view file) {
  static const fuzz::ScratchFolder folder;
  if (file.starts_with("\x89PNG") || file.starts_with("\xFF\xD8")) {
    parse_image(file);
    return;
  }
  const char* name = file.starts_with("RIFF") ? "x.wav" : file.starts_with("\x93") ? "x.npy" : "x.pb";
  folder.write(name, file);
  if (file.starts_with("RIFF")) {
    Sound sound = Sound::open(folder.path / name, 0);
    for (std::vector<float> block(256 * sound.channels()); sound.read(block) > 0;) continue;
    return;
  }
  for (const auto& [unused, array] : read_arrays(folder.path / name, {}, "input")) {
    if (array.count() < 1000) array.as(is_floating(array.type()) ? GMILL_FLOAT16 : GMILL_INT32);
  }
}

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    fuzz::set_limits();
    read({reinterpret_cast<const char*>(data), size});
    ++fuzz::successes;
  } catch (const Failure& failure) {
    fuzz::succeeds(failure.status());
  }
  return 0;
}

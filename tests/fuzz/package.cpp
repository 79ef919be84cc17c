// The input holds the files of a Core ML package, whose model is an ML Program or a neural network.
#include "tests/fuzz/compiling.hpp"
#include "tests/fuzz/exercise.hpp"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return gmill::fuzz::compile_folder({reinterpret_cast<const char*>(data), size},
                                     {{1, "Data/model.mlmodel"}, {2, "Data/weights/weight.bin"}, {3, "Manifest.json"}});
}

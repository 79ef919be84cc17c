// The input holds the files of a compiled Core ML model.
#include "tests/fuzz/compiling.hpp"
#include "tests/fuzz/exercise.hpp"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  return gmill::fuzz::compile_folder({reinterpret_cast<const char*>(data), size},
                                     {{1, "model.mil"}, {2, "weights/weight.bin"}, {3, "coremldata.bin"}});
}

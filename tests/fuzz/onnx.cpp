// The input is an ONNX model.
#include "tests/fuzz/compiling.hpp"
#include "tests/fuzz/exercise.hpp"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto compile = [&](const gmill_compile_options* options, gmill_graph** graph) {
    return gmill_compile_from_memory(data, size, nullptr, options, graph);
  };
  return gmill::fuzz::compile_and_exercise({reinterpret_cast<const char*>(data), size}, compile);
}

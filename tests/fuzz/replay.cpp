// Gives files to a target without libFuzzer, and prints how often it succeeded.
#include <fstream>
#include <iostream>
#include <iterator>
#include <span>
#include <vector>

#include "tests/fuzz/exercise.hpp"

int main(int count, char** arguments) {
  for (const char* path : std::span(arguments + 1, count - 1)) {
    std::cerr << path << '\n';
    std::ifstream file(path, std::ios::binary);
    if (!file) return 1;
    const std::vector<uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
    LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
  }
  std::cout << gmill::fuzz::successes << '\n';
}

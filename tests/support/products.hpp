// Random products with random epilogues, for every back end's tests.
#pragma once

#include "tests/support/trial.hpp"

namespace gmill::test {

struct ConvSize {
  Index input;  // With its batch and channels.
  int64_t outputs = 1, groups = 1;
  std::vector<Window> windows;
  bool depthwise = false;
};

// Windows that fit the spatial axes of `input` at least once.
std::vector<Window> random_windows(Dice& dice, const Index& input);
ConvSize random_conv(Dice& dice, bool depthwise);
// The layers of well-known networks, and others that are large enough for tiles, threads and fast algorithms.
std::vector<ConvSize> large_convs();
// The shapes of both operands.
std::pair<Index, Index> random_matmul(Dice& dice);
std::vector<std::pair<Index, Index>> large_matmuls();

void add_conv(Trial& trial, const ConvSize& size);
void add_matmul(Trial& trial, const std::pair<Index, Index>& shapes);

}  // namespace gmill::test

// Chooses kernels for the CPU at hand.
#pragma once

#include <span>

#include "kernels/kernels.hpp"

namespace gmill::kernels {

struct InstructionSet {
  const char* name;
  const Kernels* kernels;  // Null if this CPU lacks it.
};

// All that this build has, from the narrowest.
std::span<const InstructionSet> instruction_sets();

}  // namespace gmill::kernels

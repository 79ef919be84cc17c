#include "kernels/select.hpp"

#include <array>
#include <xsimd/config/xsimd_cpuid.hpp>

namespace gmill::kernels {

#if defined(__x86_64__)

namespace avx2 {
extern const Kernels table;
}
namespace avx512 {
extern const Kernels table;
}

std::span<const InstructionSet> instruction_sets() {
  static const std::array<InstructionSet, 3> sets = [] {
    const auto cpu = xsimd::available_architectures();
    const bool has_avx512 = cpu.fma3_avx2 && cpu.avx512bw && cpu.avx512dq && cpu.avx512cd;
    return std::array<InstructionSet, 3>{{{"sse4.2", cpu.sse4_2 ? &baseline_kernels() : nullptr},
                                          {"avx2", cpu.fma3_avx2 ? &avx2::table : nullptr},
                                          {"avx512", has_avx512 ? &avx512::table : nullptr}}};
  }();
  return sets;
}

#else

std::span<const InstructionSet> instruction_sets() {
  static const InstructionSet neon{"neon", &baseline_kernels()};
  return {&neon, 1};
}

#endif

}  // namespace gmill::kernels

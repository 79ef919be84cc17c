#include "kernels/select.hpp"

#include <array>
#include <xsimd/config/xsimd_cpuid.hpp>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

namespace gmill::kernels {
namespace {

Kernels extended(Kernels kernels, bool has_extension, const IntegerKernels& integer,
                 decltype(Kernels::half_gemm) half_gemm = nullptr) {
  if (has_extension) kernels.integer = &integer;
  if (has_extension && half_gemm) kernels.half_gemm = half_gemm;
#if defined(__x86_64__)
  // __builtin_cpu_is needs a support library, which not every toolchain has.
  unsigned vendor = 0;
  __get_cpuid_max(0, &vendor);
  kernels.gains_by_pairs = vendor == signature_AMD_ebx;
#endif
  return kernels;
}

}  // namespace

#if defined(__x86_64__)

namespace avx2 {
extern const Kernels table;
}
namespace avx2_vnni {
void half_gemm(const Gemm& gemm, const ScaledGemm& options);
extern const IntegerKernels integer_kernels;
}  // namespace avx2_vnni
namespace avx512 {
extern const Kernels table;
}
namespace avx512_vnni {
void half_gemm(const Gemm& gemm, const ScaledGemm& options);
extern const IntegerKernels integer_kernels;
}  // namespace avx512_vnni

std::span<const InstructionSet> instruction_sets() {
  static const auto cpu = xsimd::available_architectures();
  static const Kernels wide = extended(avx2::table, cpu.avxvnni, avx2_vnni::integer_kernels, avx2_vnni::half_gemm);
  static const Kernels widest =
      extended(avx512::table, cpu.avx512vnni_bw, avx512_vnni::integer_kernels, avx512_vnni::half_gemm);
  static const std::array<InstructionSet, 3> sets{{
      {"sse4.2", cpu.sse4_2 ? &baseline_kernels() : nullptr},
      {"avx2", cpu.fma3_avx2 ? &wide : nullptr},
      {"avx512", cpu.fma3_avx2 && cpu.avx512bw && cpu.avx512dq && cpu.avx512cd ? &widest : nullptr},
  }};
  return sets;
}

#else

namespace neon_dot {
extern const IntegerKernels integer_kernels;
}

std::span<const InstructionSet> instruction_sets() {
#if defined(__linux__)
  const bool has_dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  // Where every CPU has it, as on Apple's, the baseline already uses it.
  const bool has_dot = false;
#endif
  static const Kernels kernels = extended(baseline_kernels(), has_dot, neon_dot::integer_kernels);
  static const InstructionSet neon{"neon", &kernels};
  return {&neon, 1};
}

#endif

}  // namespace gmill::kernels

// Arithmetic on denormal numbers can be a hundred times slower, so a graph runs with them flushed to zero.
#pragma once

#include <cstdint>

namespace gmill {

// For the calling thread, while it lives.
class FlushDenormals {
 public:
  FlushDenormals() : saved_(mode()) {
    if ((saved_ & flush) != flush) set_mode(saved_ | flush);
  }
  ~FlushDenormals() {
    if ((saved_ & flush) != flush) set_mode(saved_);
  }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
#if defined(__x86_64__)
  using Mode = std::uint32_t;
  static constexpr Mode flush = 0x8040;
  static Mode mode() { return __builtin_ia32_stmxcsr(); }
  static void set_mode(Mode mode) { __builtin_ia32_ldmxcsr(mode); }
#else
  using Mode = std::uint64_t;
  static constexpr Mode flush = 1 << 24;
  static Mode mode() {
    Mode mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set_mode(Mode mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#endif

  Mode saved_;
};

}  // namespace gmill

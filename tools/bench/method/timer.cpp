// The benchmark's clock, outside Python: it times any runtime's C function in the same way, and measures the machine.
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace {

#if defined(__AVX512F__)
constexpr size_t kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr size_t kVectorBytes = 32;
#else
constexpr size_t kVectorBytes = 16;
#endif

typedef float Vector __attribute__((vector_size(kVectorBytes)));
struct Line {
  std::array<Vector, 8> vectors{};
};

template <class Action>
double seconds_of(Action action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

template <class Action>
double best_seconds_of(Action action) {
  double best = seconds_of(action);
  for (int round = 0; round < 20; ++round) best = std::min(best, seconds_of(action));
  return best;
}

// Makes the compiler compute a value that nothing uses.
void keep(const auto& value) { asm volatile("" : : "r"(&value) : "memory"); }

void read_all(const std::vector<Line>& lines) {
  Line sum;
  for (const Line& line : lines) {
#pragma GCC unroll 8
    for (size_t i = 0; i < sum.vectors.size(); ++i) sum.vectors[i] += line.vectors[i];
  }
  keep(Line(sum));
}

}  // namespace

extern "C" {

// Takes pointers and sizes only. Both x86-64 and AArch64 let a caller pass more of those than a function reads.
using Function = int (*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static int call(Function function, const uintptr_t* words) {
  return function(words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7]);
}

// The median time of a call, among those that fit in `seconds`. With `evict`, each starts with nothing of its own in
// L2.
double median_seconds(Function function, const uintptr_t* words, double seconds, bool evict) {
  static const std::vector<Line> other_work(4 * std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 1L << 19) / sizeof(Line));
  std::vector<double> times;
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  do {
    if (evict) read_all(other_work);
    times.push_back(seconds_of([&] { call(function, words); }));
  } while (std::chrono::steady_clock::now() < end);
  const auto middle = times.begin() + (std::ssize(times) - 1) / 2;
  std::ranges::nth_element(times, middle);
  return *middle;
}

// The time of each of `count` calls. One during which the system ran another thread instead is made again.
void time_calls(Function function, const uintptr_t* words, size_t count, double* times) {
  const auto preemptions = [] {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
  };
  for (auto before = preemptions(); count > 0;) {
    *times = seconds_of([&] { call(function, words); });
    if (const auto after = preemptions(); std::exchange(before, after) == after) ++times, --count;
  }
}

// Makes `count` calls, with a function and eight words for each.
int call_each(size_t count, const uintptr_t* words) {
  int status = 0;
  for (; count-- > 0; words += 9) status |= call(std::bit_cast<Function>(words[0]), words + 1);
  return status;
}

// tract allocates the outputs of each call.
int run_tract(int (*run)(void*, void**, void**), int (*destroy)(void**), void* state, void** inputs, void** outputs,
              size_t count) {
  for (void*& output : std::span(outputs, count))
    if (output) destroy(&output);
  return run(state, inputs, outputs);
}

double peak_flops_per_second() {
  constexpr size_t kChains = 12;  // Enough to hide the latency of a multiply-add.
  constexpr size_t kSteps = 100'000;
  const double seconds = best_seconds_of([] {
    std::array<Vector, kChains> sums{};
    keep(sums);
    std::array<Vector, kChains> chains = sums;
    for (size_t step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
      for (Vector& chain : chains) chain = chain * 0.5F + 1.0F;
    }
    keep(sums = chains);
  });
  return 2.0 * kSteps * kChains * kVectorBytes / sizeof(float) / seconds;
}

// The time to read so many bytes again, from whichever level of the memory holds them.
double read_seconds(size_t bytes) {
  const std::vector<Line> lines(bytes / sizeof(Line));
  return best_seconds_of([&] { read_all(lines); });
}
}

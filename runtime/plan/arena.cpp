#include "runtime/plan/arena.hpp"

#include <numeric>

namespace gmill {

Arena::Arena(std::vector<Lifetime> lifetimes) {
  std::ranges::stable_sort(lifetimes, {}, &Lifetime::first);
  const size_t count = lifetimes.size();
  std::vector<std::vector<size_t>> rivals(count);
  std::vector<size_t> alive;
  for (size_t i = 0; i < count; ++i) {
    std::erase_if(alive, [&](size_t other) { return lifetimes[other].last < lifetimes[i].first; });
    for (const size_t other : alive) rivals[other].push_back(i);
    rivals[i] = alive;
    alive.push_back(i);
  }

  // From the largest down, each takes the lowest gap that holds it.
  const auto size = [&](size_t i) { return std::clamp<int64_t>(lifetimes[i].typical_bytes, 1, int64_t{1} << 40); };
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), size_t{0});
  std::ranges::stable_sort(order, std::greater(), size);
  std::vector<int64_t> starts(count, -1);
  const auto start_of = [&](size_t i) { return starts[i]; };
  for (const size_t i : order) {
    std::ranges::sort(rivals[i], {}, start_of);
    int64_t start = 0;
    for (const size_t other : rivals[i]) {
      if (starts[other] < 0) continue;
      if (starts[other] >= start + size(i)) break;
      start = std::max(start, starts[other] + size(other));
    }
    starts[i] = start;
  }

  std::ranges::stable_sort(order, {}, start_of);
  for (const size_t i : order) {
    Entry& entry = stack_.emplace_back(lifetimes[i].buffer);
    for (const size_t other : rivals[i]) {
      if (starts[other] < starts[i]) entry.below.push_back(lifetimes[other].buffer);
    }
  }
}

}  // namespace gmill

#include "runtime/run/chain.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "runtime/cancel.hpp"
#include "runtime/memory.hpp"

namespace gmill {

int64_t Chain::Member::band_at(int64_t element) const {
  return element / work.bands.period * period_bands + element % work.bands.period / work.bands.elements;
}

int64_t Chain::Member::start_of(int64_t band) const {
  return band / period_bands * work.bands.period + band % period_bands * work.bands.elements;
}

// One thread's way through some bands of the last member.
class Chain::Runner {
 public:
  Runner(const Chain& chain, const Frame& frame, std::byte* scratch)
      : chain_(chain), scratch_(scratch), bases_(reinterpret_cast<std::byte**>(scratch)) {
    for (const int base : chain.bases_) bases_[base] = frame.bases[base];
    // A band that reads only padding has nothing provided, but still works out an address.
    for (const Member& member : std::span(chain.members_).first(chain.members_.size() - 1))
      bases_[member.base] = scratch + member.offset;
  }

  void run_band(size_t index, int64_t band) {
    const Member& member = chain_.members_[index];
    if (index > 0) {
      const Window& window = chain_.plan_.links[index - 1].window;
      const auto input_at = [&](int64_t element, int64_t tap) {
        const int64_t line = element / member.output.size, image = line / member.output.count;
        const int64_t place = line % member.output.count * window.stride - member.before + tap;
        return (image * member.input.count + std::clamp<int64_t>(place, 0, member.input.count)) * member.input.size;
      };
      provide(index - 1, input_at(member.start_of(band), 0), input_at(member.start_of(band + 1) - 1, window.span()));
    }
    using Clock = std::chrono::steady_clock;
    const auto start = chain_.is_timed ? Clock::now() : Clock::time_point();
    const int64_t tasks = member.work.bands.tasks;
    member.step->run({bases_}, band * tasks, (band + 1) * tasks, scratch_ + chain_.steps_scratch_);
    if (chain_.is_timed) member.nanoseconds += std::chrono::nanoseconds(Clock::now() - start).count();
  }

 private:
  // The elements of a result that lie in its window, and the band that follows them.
  struct Held {
    int64_t first = 0, last = 0, band = 0;
  };

  void provide(size_t index, int64_t first, int64_t last) {
    const Member& member = chain_.members_[index];
    Held& held = held_[index];
    std::byte* const window = scratch_ + member.offset;
    if (first >= held.last && first < last) {
      held.band = member.band_at(first);
      held.first = held.last = member.start_of(held.band);
    }
    for (; held.last < last && first < last; held.last = member.start_of(++held.band)) {
      if (member.start_of(held.band + 1) - held.first > member.capacity) {
        const int64_t kept = std::min(first, held.last);
        std::memmove(window, window + (kept - held.first) * member.element_size,
                     (held.last - kept) * member.element_size);
        held.first = kept;
      }
      const std::uintptr_t base = reinterpret_cast<std::uintptr_t>(window) - held.first * member.element_size;
      bases_[member.base] = reinterpret_cast<std::byte*>(base);  // NOLINT(performance-no-int-to-ptr)
      run_band(index, held.band);
    }
  }

  const Chain& chain_;
  std::byte* scratch_;
  std::byte** bases_;
  std::array<Held, most_links> held_{};
};

Chain::Chain(const ChainPlan& plan, std::vector<int> bases, size_t base_count, Canceller& canceller)
    : plan_(plan),
      bases_(std::move(bases)),
      base_count_(base_count),
      canceller_(canceller),
      members_(plan.links.size() + 1) {}

void Chain::set_member(size_t index, const Step& step, const Sizes& sizes, const Work& work, int64_t before) {
  Member& member = members_[index];
  const Operand& result = sizes.outputs[0];
  member.step = &step, member.work = work, member.before = before;
  member.base = result.address.base, member.element_size = size_of(result.dtype), member.elements = result.count();
  member.period_bands = work.bands.tasks > 0 ? ceil_div(work.bands.period, work.bands.elements) : 0;
  if (index == 0) return;
  const auto lines_of = [axis = plan_.links[index - 1].axis](const Operand& tensor) {
    return Lines{tensor.shape[axis], tensor.count() / std::max<int64_t>(tensor.shape[0] * tensor.shape[axis], 1)};
  };
  member.input = lines_of(sizes.inputs[0]), member.output = lines_of(result);
}

Work Chain::resize(const Sizes& sizes) {
  const int64_t start = round_up(static_cast<int64_t>(base_count_ * sizeof(std::byte*)), alignment);
  int64_t end = start, whole_bytes = 0, steps_scratch = 0;
  bool works = true;
  for (size_t i = 0; i < members_.size(); ++i) {
    Member& member = members_[i];
    steps_scratch = std::max(steps_scratch, member.work.scratch);
    works &= member.period_bands > 0;
    if (i + 1 == members_.size()) break;
    whole_bytes += member.elements * member.element_size;
    const Member& reader = members_[i + 1];
    if (!works || reader.period_bands == 0) continue;
    // A band that spans images, or that starts within a line, reads a little more than its length suggests.
    const Window& window = plan_.links[i].window;
    const Bands& bands = reader.work.bands;
    const bool has_whole_lines = bands.elements % reader.output.size == 0 && bands.period % reader.output.size == 0;
    const int64_t lines = ceil_div(bands.elements, reader.output.size) + (has_whole_lines ? 0 : 1);
    const int64_t images =
        bands.period > reader.output.count * reader.output.size ? lines / reader.output.count + 1 : 0;
    const int64_t skipped = std::max<int64_t>(reader.input.count - reader.output.count * window.stride, 0);
    const int64_t read = ((lines - 1) * window.stride + window.span() + images * skipped) * reader.input.size;
    // Room for the overlap twice over means that it is moved less often.
    const int64_t overlap = std::max<int64_t>(window.span() - window.stride, 0) * reader.input.size;
    member.capacity = std::min(read + 2 * (overlap + member.work.bands.elements), member.elements);
    member.offset = end;
    end += round_up(member.capacity * member.element_size, alignment);
  }
  works &= end - start <= std::min(window_allowance(whole_bytes), whole_bytes * 3 / 4);
  steps_scratch_ = end;
  const Member& last = members_.back();
  bands_ = works ? last.work.tasks / last.work.bands.tasks : 0;
  // Each task computes the overlaps at its start once more.
  tasks_ =
      std::min<int64_t>(bands_, sizes.threads > 1 && bands_ >= 32 * sizes.threads ? 2 * sizes.threads : sizes.threads);
  return {tasks_, start + std::min(window_allowance(whole_bytes), whole_bytes) + steps_scratch};
}

void Chain::run(const Frame& frame, int64_t first, int64_t last, std::byte* scratch) const {
  Runner runner(*this, frame, scratch);
  for (int64_t band = first * bands_ / tasks_; band < last * bands_ / tasks_; ++band) {
    canceller_.poll_in_task();
    runner.run_band(members_.size() - 1, band);
  }
}

}  // namespace gmill

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "tools/cli/call.hpp"
#include "tools/cli/text.hpp"

namespace gmill::tools {
namespace {

// Repeats an action for some time, and at least thrice. The limit on the count bounds the memory of the samples.
template <class Action>
void repeat_for(double seconds, size_t max_count, Action action) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  for (size_t count = 0; count < 3 || (count < max_count && std::chrono::steady_clock::now() < end); ++count) action();
}

double percentile(std::vector<double>& samples, size_t percent) {
  const auto nth = samples.begin() + static_cast<ptrdiff_t>((samples.size() - 1) * percent / 100);
  std::ranges::nth_element(samples, nth);
  return *nth;
}

void print_times(Call& call, double seconds) {
  std::vector<double> times;
  repeat_for(seconds, 10'000'000, [&] { times.push_back(call.repeat()); });
  std::printf("%zu calls (%s)\n", times.size(), machine_text(call.runner()).c_str());
  Row row;
  for (const size_t percent : {0, 50, 90, 99, 100}) row.push_back(quantity_text(percentile(times, percent), "s"));
  print_table({{"Min", "Median", "90%", "99%", "Max"}, row}, "rrrrr");
}

// The steps, each with its median time.
std::vector<Step> profile(Call& call, double seconds) {
  call.runner().set_profiling(true);
  std::vector<Step> steps;
  std::vector<std::vector<double>> times;
  repeat_for(seconds, 1000, [&] {
    call.repeat();
    steps = call.runner().steps();
    times.resize(steps.size());
    for (size_t i = 0; i < steps.size(); ++i) times[i].push_back(steps[i].seconds);
  });
  for (size_t i = 0; i < steps.size(); ++i) steps[i].seconds = percentile(times[i], 50);
  return steps;
}

void print_profile(const std::vector<Step>& steps) {
  double total = 0;
  for (const Step& step : steps) total += step.seconds;
  std::vector<Row> rows{{"Step", "Time", "Share", "Arithmetic", "Traffic", "Operation", "Kernel", "Result", "Nodes"}};
  for (const Step& step : steps) {
    const auto rate = [&](uint64_t amount, const char* unit) {
      return quantity_text(step.seconds > 0 ? static_cast<double>(amount) / step.seconds : 0, unit);
    };
    rows.push_back({std::to_string(rows.size() - 1), quantity_text(step.seconds, "s"),
                    fixed_text(total > 0 ? 100 * step.seconds / total : 0, 1) + "%", rate(step.flops, "FLOP/s"),
                    rate(step.weight_bytes + step.activation_bytes, "B/s"), step.operation, step.kernel, step.result,
                    sources_text(step)});
  }
  std::printf("Median time of each step\n");
  print_table(rows, "rrrrrllll");
}

}  // namespace

void bench_command(const SourceOptions& source, const CallOptions& call_options, const BenchOptions& bench) {
  Call call(source, call_options);
  call.print_random_inputs();
  print_times(call, bench.seconds);
  if (bench.profile) print_profile(profile(call, bench.seconds));
}

}  // namespace gmill::tools

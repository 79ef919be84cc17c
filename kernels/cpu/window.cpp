// Sliding windows that keep channels apart: depthwise convolution and pooling.
#include "kernels/cpu/entry_points.hpp"
#include "kernels/cpu/finish.hpp"
#include "kernels/panels.hpp"

namespace gmill::kernels::GMILL_ISA {
namespace {

enum class Combine : std::uint8_t { Weighted, Sum, Mean, Max };

// Adjacent output pixels whose taps from `first_tap` up to `last_tap` lie inside the input.
struct Pixels {
  int64_t first, first_tap, last_tap;
};

template <Combine How, int Count, int Vectors>
GMILL_INLINE void run_tile(const WindowLine& line, const Pixels& pixels, int64_t channel, const auto& last) {
  Floats sums[Count][Vectors];
  GMILL_UNROLL for (int i = 0; i < Count; ++i) {
    GMILL_UNROLL for (int v = 0; v < Vectors; ++v) sums[i][v] = How == Combine::Max ? -infinity : 0.F;
  }
  const int64_t pixel_step = line.stride * line.x_pixel, tap_step = line.dilation * line.x_pixel;
  const int64_t taps = pixels.last_tap - pixels.first_tap;
  const int64_t x_start = (pixels.first * line.stride - line.before) * line.x_pixel + pixels.first_tap * tap_step;
  int64_t weight_start[Vectors];
  GMILL_UNROLL for (int v = 0; v < Vectors; ++v) {
    const auto lane = static_cast<std::uint64_t>(channel + v * lanes);
    weight_start[v] = static_cast<int64_t>(lane / panel_width * line.weight_panel + lane % panel_width);
  }
  for (int64_t plane = 0; plane < line.planes; ++plane) {
    for (int64_t row = 0; row < line.rows; ++row) {
      int64_t x = x_start + channel + plane * line.x_plane + row * line.x_row;
      int64_t weight = plane * line.weight_plane + row * line.weight_row + pixels.first_tap * line.weight_tap;
      for (int64_t tap = 0; tap < taps; ++tap, x += tap_step, weight += line.weight_tap) {
        GMILL_UNROLL for (int v = 0; v < Vectors; ++v) {
          Floats factor;
          if constexpr (How == Combine::Weighted) factor = AllLanes::load(line.weights + weight_start[v] + weight);
          GMILL_UNROLL for (int i = 0; i < Count; ++i) {
            const Floats value = load_vector<Vectors>(line.x + x + i * pixel_step, v, last);
            if constexpr (How == Combine::Weighted) {
              sums[i][v] = xsimd::fma(value, factor, sums[i][v]);
            } else {
              sums[i][v] = How == Combine::Max ? maximum(sums[i][v], value) : sums[i][v] + value;
            }
          }
        }
      }
    }
  }
  if constexpr (How == Combine::Weighted) finish_tile(sums, line.finish, pixels.first, channel, last);
  if constexpr (How == Combine::Mean) {
    const float share = 1.F / static_cast<float>(most(line.planes * line.rows * taps, 1));
    GMILL_UNROLL for (int i = 0; i < Count; ++i) { GMILL_UNROLL for (int v = 0; v < Vectors; ++v) sums[i][v] *= share; }
  }
  store_tile(sums, line.y + pixels.first * line.y_pixel + channel, line.y_pixel, last);
}

template <Combine How, int Count>
[[gnu::noinline]] void run_pixels(const WindowLine& line, const Pixels& pixels) {
  constexpr int widest = Count == 1 ? 4 : vector_registers / 2 / Count;
  int64_t channel = 0;
  for (; channel + widest * lanes <= line.channels; channel += widest * lanes) {
    run_tile<How, Count, widest>(line, pixels, channel, AllLanes{});
  }
  if (widest > 2 && channel + 2 * lanes <= line.channels) {
    run_tile<How, Count, 2>(line, pixels, channel, AllLanes{});
    channel += 2 * lanes;
  }
  for (; channel < line.channels; channel += lanes) {
    run_tile<How, Count, 1>(line, pixels, channel, FirstLanes(least(line.channels - channel, lanes)));
  }
}

// Neighbouring outputs of a common filter read the same inputs, which this loads once. Inputs from `first_input` up
// to `last_input` lie inside the line, and only the outermost few may not.
template <int Size, int Stride, int Count>
[[gnu::noinline, gnu::flatten]] void slide_filter(const WindowLine& line, int64_t pixel, int first_input,
                                                  int last_input) {
  constexpr int inputs = (Count - 1) * Stride + Size;
  const int64_t x_pixel = line.x_pixel, x_row = line.x_row, weight_tap = line.weight_tap, weight_row = line.weight_row;
  const int64_t rows = line.rows, x_start = (pixel * Stride - line.before) * x_pixel;
  for_vectors(line.channels, [&](int64_t channel, const auto& part) {
    Floats sums[Count][1];
    GMILL_UNROLL for (int i = 0; i < Count; ++i) sums[i][0] = 0.F;
    const auto lane = static_cast<std::uint64_t>(channel);
    const float* weights = line.weights + lane / panel_width * line.weight_panel + lane % panel_width;
    const float* x = line.x + x_start + channel;
    for (int64_t row = 0; row < rows; ++row, x += x_row, weights += weight_row) {
      Floats factors[Size];
      GMILL_UNROLL for (int tap = 0; tap < Size; ++tap) factors[tap] = AllLanes::load(weights + tap * weight_tap);
      const float* next = x;
      _Pragma("GCC unroll 32") for (int j = 0; j < inputs; ++j, next += x_pixel) {
        if ((j < Size / 2 && j < first_input) || (j >= inputs - Size / 2 && j >= last_input)) continue;
        const Floats value = part.load(next);
        GMILL_UNROLL for (int tap = 0; tap < Size; ++tap) {
          const int i = (j - tap) / Stride;
          if (j >= tap && (j - tap) % Stride == 0 && i < Count)
            sums[i][0] = xsimd::fma(value, factors[tap], sums[i][0]);
        }
      }
    }
    finish_tile(sums, line.finish, pixel, channel, part);
    store_tile(sums, line.y + pixel * line.y_pixel + channel, line.y_pixel, part);
  });
}

// False, having done nothing, if the line is too short or has more padding than centres the filter.
template <int Size, int Stride>
bool slide_line(const WindowLine& line) {
  constexpr int many = 7, few = 4;
  const auto start_of = [&](int64_t pixel) { return pixel * Stride - line.before; };
  if (line.size != Size || line.stride != Stride || line.last - line.first < few) return false;
  if (start_of(line.first) < -(Size / 2) || start_of(line.last - 1) + Size > line.input_width + Size / 2) return false;
  for (int64_t pixel = line.first; pixel < line.last;) {
    const int64_t count = line.last - pixel > few && line.last - line.first >= many ? many : few;
    // The last tile steps back over outputs that are done, which is quicker than a narrow one.
    pixel = least(pixel, line.last - count);
    const auto first_input = static_cast<int>(most(-start_of(pixel), 0));
    const auto last_input = static_cast<int>(least(line.input_width - start_of(pixel), many * Stride + Size));
    (count == many ? slide_filter<Size, Stride, many> : slide_filter<Size, Stride, few>)(line, pixel, first_input,
                                                                                         last_input);
    pixel += count;
  }
  return true;
}

template <Combine How>
void run_line(const WindowLine& line) {
  const int64_t reach = (line.size - 1) * line.dilation;
  const auto start_of = [&](int64_t pixel) { return pixel * line.stride - line.before; };
  const auto is_inside = [&](int64_t pixel, int64_t count) {
    return pixel + count <= line.last && start_of(pixel) >= 0 && start_of(pixel + count - 1) + reach < line.input_width;
  };
  const bool is_narrow = line.channels <= 2 * lanes;
  for (int64_t pixel = line.first; pixel < line.last;) {
    if (is_narrow && is_inside(pixel, 8)) {
      run_pixels<How, 8>(line, {pixel, 0, line.size});
      pixel += 8;
    } else if (is_inside(pixel, 4)) {
      run_pixels<How, 4>(line, {pixel, 0, line.size});
      pixel += 4;
    } else {
      const auto taps_within = [&](int64_t distance) {
        if (distance <= 0 || distance > reach) return distance <= 0 ? 0 : line.size;
        return line.dilation == 1 ? distance : ceil_div(distance, line.dilation);
      };
      run_pixels<How, 1>(line, {pixel, taps_within(-start_of(pixel)), taps_within(line.input_width - start_of(pixel))});
      ++pixel;
    }
  }
}

}  // namespace

void depthwise(const WindowLine& line) {
  const bool is_done = line.planes == 1 && line.dilation == 1 &&
                       (slide_line<3, 1>(line) || slide_line<3, 2>(line) || slide_line<5, 1>(line) ||
                        slide_line<5, 2>(line) || slide_line<7, 1>(line));
  if (!is_done) run_line<Combine::Weighted>(line);
}

void pool(Reduction reduction, const WindowLine& line) {
  if (reduction == Reduction::Max) return run_line<Combine::Max>(line);
  if (reduction == Reduction::Mean) return run_line<Combine::Mean>(line);
  run_line<Combine::Sum>(line);
}

void weighted_sum(const float* x, int64_t x_stride, const int32_t* indices, const float* weights, int64_t taps,
                  float* y, int64_t count) {
  for_vectors(count, [&](int64_t j, const auto& part) {
    Floats sum = 0.F;
    for (int64_t t = 0; t < taps; ++t)
      sum = xsimd::fma(part.load(x + indices[t] * x_stride + j), Floats(weights[t]), sum);
    part.store(y + j, sum);
  });
}

}  // namespace gmill::kernels::GMILL_ISA

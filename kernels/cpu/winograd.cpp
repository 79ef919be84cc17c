// The transforms of Winograd convolution, which trades most of a small filter's multiplications for additions.
#include "kernels/cpu/entry_points.hpp"
#include "kernels/cpu/finish.hpp"
#include "kernels/panels.hpp"

namespace gmill::kernels::GMILL_ISA {
namespace {

// `Outputs` results of a filter of `Taps`, by interpolation at 0, at pairs of opposite points, and at infinity.
template <int Outputs, int Taps>
struct Toom {
  static constexpr int outputs = Outputs, taps = Taps, points = Outputs + Taps - 1, pairs = points / 2 - 1;

  struct Table {
    float rows[points][points]{};
  };

  // Those that round least.
  static constexpr double point(int j) {
    constexpr double sizes[] = {0.625, 1.5};
    return j == 0 ? 0 : (j % 2 == 1 ? 1 : -1) * sizes[(j - 1) / 2];
  }

  static constexpr Table powers(int count) {
    Table table;
    for (int j = 0; j + 1 < points; ++j) {
      double power = 1;
      for (int i = 0; i < count; ++i, power *= point(j)) table.rows[j][i] = static_cast<float>(power);
    }
    table.rows[points - 1][count - 1] = 1;
    return table;
  }

  // The coefficients of Lagrange's polynomials.
  static constexpr Table basis() {
    Table table;
    for (int j = 0; j < points; ++j) {
      double product[points + 1] = {1};
      for (int root = 0; root + 1 < points; ++root) {
        if (root == j) continue;
        const double scale = j + 1 < points ? 1 / (point(j) - point(root)) : 1;
        for (int i = points; i >= 0; --i)
          product[i] = ((i > 0 ? product[i - 1] : 0) - point(root) * product[i]) * scale;
      }
      for (int i = 0; i < points; ++i)
        table.rows[j][i] = product[i] * product[i] < 1e-20 ? 0 : static_cast<float>(product[i]);
    }
    return table;
  }

  // The sum of factor(i) * value(i), with no arithmetic spent on zeros and ones.
  template <int Count>
  GMILL_INLINE static Floats dot(auto&& factor, auto&& value) {
    Floats sum = 0.F;
    bool is_first = true;
    GMILL_UNROLL for (int i = 0; i < Count; ++i) {
      if (factor(i) == 0) continue;
      if (factor(i) == 1) {
        sum = is_first ? value(i) : sum + value(i);
      } else {
        sum = is_first ? value(i) * factor(i) : xsimd::fma(value(i), Floats(factor(i)), sum);
      }
      is_first = false;
    }
    return sum;
  }

  // The rows of opposite points share their even and their odd terms.
  template <int Count>
  GMILL_INLINE static void evaluate(const Table& table, auto&& load, auto&& store) {
    Floats values[Count];
    GMILL_UNROLL for (int i = 0; i < Count; ++i) values[i] = load(i);
    const auto terms = [&](int row, int parity) {
      return dot<Count>([&](int i) { return i % 2 == parity || parity < 0 ? table.rows[row][i] : 0; },
                        [&](int i) { return values[i]; });
    };
    store(0, terms(0, -1));
    GMILL_UNROLL for (int pair = 0; pair < pairs; ++pair) {
      const Floats even = terms(2 * pair + 1, 0), odd = terms(2 * pair + 1, 1);
      store(2 * pair + 1, even + odd);
      store(2 * pair + 2, even - odd);
    }
    if constexpr (points > 1) store(points - 1, terms(points - 1, -1));
  }

  GMILL_INLINE static void input(auto&& load, auto&& store) {
    static constexpr Table table = basis();
    evaluate<points>(table, load, store);
  }

  GMILL_INLINE static void filter(auto&& load, auto&& store) {
    static constexpr Table table = powers(taps);
    evaluate<taps>(table, load, store);
  }

  GMILL_INLINE static void output(auto&& load, auto&& store) {
    static constexpr Table table = powers(outputs);
    Floats by_parity[2][points];
    GMILL_UNROLL for (int j = 0; j < points; ++j) {
      const bool is_paired = j % 2 == 1 && j + 1 < points;
      by_parity[0][j] = is_paired ? load(j) + load(j + 1) : load(j);
      by_parity[1][j] = is_paired ? load(j) - load(j + 1) : load(j);
    }
    GMILL_UNROLL for (int i = 0; i < outputs; ++i) {
      store(i, dot<points>([&](int j) { return j % 2 == 1 || j == 0 ? table.rows[j][i] : 0; },
                           [&](int j) { return by_parity[i % 2][j]; }));
    }
  }
};

template <class Down, class Along>
struct Transforms {
  [[gnu::flatten]] static void input(const float* const* pixels, int64_t channels, float* to, int64_t point_stride) {
    for_vectors(channels, [&](int64_t channel, const auto& part) {
      Floats half[Down::points][Along::points];
      for (int j = 0; j < Along::points; ++j) {
        Down::input([&](int i) { return part.load(pixels[i * Along::points + j] + channel); },
                    [&](int i, Floats value) { half[i][j] = value; });
      }
      float* point = to + channel;
      for (int i = 0; i < Down::points; ++i, point += Along::points * point_stride) {
        Along::input([&](int j) { return half[i][j]; },
                     [&](int j, Floats value) { AllLanes::store(point + j * point_stride, value); });
      }
    });
  }

  [[gnu::flatten]] static void filter(const float* taps, int64_t tap_stride, int64_t count, float* to) {
    for (int64_t at = 0; at < count; at += lanes) {
      Floats half[Down::points][Along::taps];
      GMILL_UNROLL for (int j = 0; j < Along::taps; ++j) {
        Down::filter([&](int i) { return AllLanes::load(taps + (i * Along::taps + j) * tap_stride + at); },
                     [&](int i, Floats value) { half[i][j] = value; });
      }
      GMILL_UNROLL for (int i = 0; i < Down::points; ++i) {
        Along::filter([&](int j) { return half[i][j]; },
                      [&](int j, Floats value) {
                        AllLanes::store(to + (i * Along::points + j) * Winograd::filter_stride + at, value);
                      });
      }
    }
  }

  [[gnu::flatten]] static void output(const WinogradTile& tile) {
    for_vectors(tile.channels, [&](int64_t channel, const auto& part) {
      Floats half[Down::outputs][Along::points];
      for (int j = 0; j < Along::points; ++j) {
        Down::output(
            [&](int i) { return AllLanes::load(tile.sums + (i * Along::points + j) * tile.point_stride + channel); },
            [&](int i, Floats value) { half[i][j] = value; });
      }
      for (int64_t i = 0; i < tile.rows; ++i) {
        Floats line[Along::outputs][1];
        Along::output([&](int j) { return half[i][j]; }, [&](int j, Floats value) { line[j][0] = value; });
        float* y = tile.y + i * tile.y_row + channel;
        if (tile.columns == Along::outputs) {
          finish_tile(line, tile.finishes[i], tile.first_pixel, channel, part);
          store_tile(line, y, tile.y_pixel, part);
          continue;
        }
        GMILL_UNROLL for (int j = 0; j + 1 < Along::outputs; ++j) {
          if (j == tile.columns) break;
          Floats pixel[1][1] = {{line[j][0]}};
          finish_tile(pixel, tile.finishes[i], tile.first_pixel + j, channel, part);
          part.store(y + j * tile.y_pixel, pixel[0][0]);
        }
      }
    });
  }

  static constexpr Winograd table{Down::outputs, Along::outputs, input, filter, output};
};

}  // namespace

const Winograd* winograd(int64_t rows, int64_t columns) {
  if (rows == 3 && columns == 3) return &Transforms<Toom<4, 3>, Toom<4, 3>>::table;
  if (rows == 1 && columns == 3) return &Transforms<Toom<1, 1>, Toom<4, 3>>::table;
  return nullptr;
}

}  // namespace gmill::kernels::GMILL_ISA

// Turns a function of elements into a MapLoop, in a form that compilers vectorise whatever the mix of types.
#pragma once

#include <cstring>
#include <utility>

#include "kernels/kernels.hpp"

namespace gmill::kernels::GMILL_ISA {

template <class Function, class Result, class... Operands>
struct ElementLoop {
  static constexpr int64_t chunk = 16;

  [[gnu::flatten]] static void run(const Rows& y, const Rows& a, const Rows& b, const Rows& c, int64_t rows,
                                   int64_t columns) {
    const Rows result = y, operands[] = {a, b, c};
    for (int64_t row = 0; row < rows; ++row) {
      auto* to = reinterpret_cast<Result*>(result.data + row * result.row_bytes);
      int64_t first = 0;
      for (; first + chunk <= columns; first += chunk) {
        Result results[chunk];
        for (int64_t j = 0; j < chunk; ++j) results[j] = element(operands, row, first, j);
        std::memcpy(to + first, results, sizeof results);
      }
      for (int64_t j = 0; first + j < columns; ++j) to[first + j] = element(operands, row, first, j);
    }
  }

 private:
  static Result element(const Rows* operands, int64_t row, int64_t first, int64_t j) {
    const auto start = [&](const Rows& of, auto size) {
      return of.data + row * of.row_bytes + (first & of.column_mask) * static_cast<int64_t>(size);
    };
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return Function{}(reinterpret_cast<const Operands*>(start(operands[I], sizeof(Operands)))[j]...);
    }(std::index_sequence_for<Operands...>{});
  }
};

template <class Function, class Result, class... Operands>
constexpr MapLoop loop_of(Result (Function::* /*call*/)(Operands...) const) {
  return ElementLoop<Function, Result, Operands...>::run;
}

// For a lambda without captures.
template <class Function>
constexpr MapLoop element_loop(Function /*function*/) {
  return loop_of(&Function::operator());
}

}  // namespace gmill::kernels::GMILL_ISA

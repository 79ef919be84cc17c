// Runs a Program without generating code: each instruction is one vector loop over a block that stays in L1.
#pragma once

#include <vector>

#include "kernels/kernels.hpp"
#include "runtime/ir/program.hpp"
#include "runtime/ir/step.hpp"

namespace gmill {

class Elementwise {
 public:
  using Source = kernels::Matrix<const void>;

  struct Input {
    DType dtype;
    const Weight* weight;  // Null unless it is constant.
  };

  // The program may not be empty.
  Elementwise(const Program& program, std::span<const Input> inputs, const kernels::Kernels& kernels);

  int64_t scratch() const { return register_count_ * register_bytes_; }
  // Operands may have any strides. y may be one of the inputs.
  void run(int64_t rows, int64_t columns, const Source* inputs, const kernels::Matrix<void>& y,
           std::byte* scratch) const;

 private:
  class Compiler;

  // The places that loops read and write are numbered: the result, then the inputs, then registers and constants.
  static constexpr int result = 0, max_places = 4 * max_program_length;
  static constexpr int64_t block = 1024, splat_width = 16;

  struct Loop {
    kernels::MapLoop run;
    std::array<std::uint8_t, 4> places;  // Its result and its operands.
  };
  // Each has a register of its own, for when its strides do not suit the loops.
  struct Staged {
    int place;
    int64_t element_size;
  };
  struct Constant {
    int place;
    alignas(64) std::array<std::byte, splat_width * sizeof(double)> splat;
  };

  void place_constants(kernels::Rows* places) const;
  void run_blocks(int64_t rows, int64_t columns, const Source* inputs, const kernels::Matrix<void>& y,
                  std::byte* scratch) const;
  void run_block(int64_t rows, int64_t columns, kernels::Rows* places) const;

  const kernels::Kernels& kernels_;
  std::vector<Loop> loops_;
  std::vector<Staged> inputs_;
  std::vector<Constant> constants_;
  std::vector<int> temporaries_;
  std::array<std::uint8_t, max_places> element_sizes_{};
  int64_t register_count_ = 0, register_bytes_ = 0;
};

}  // namespace gmill

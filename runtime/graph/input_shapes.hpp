// The values of a function's symbols, as the shapes of its inputs bind them.
#pragma once

#include <algorithm>

#include "runtime/ir/declarations.hpp"

namespace gmill {

class InputShapes {
 public:
  // It leaves out the last `state_count` inputs, and has room for one more symbol for each: see PlacedState.
  explicit InputShapes(const Function& function, size_t state_count = 0);

  // By id. They stay where they are.
  std::span<int64_t> symbols() { return symbols_; }
  // False until a function with dynamic shapes has been given some.
  bool are_set() const { return are_set_; }

  // Binds each input to `sizes_of(input)`, where GMILL_DYNAMIC stands for a fixed or default size, and then calls
  // `accept`. If anything throws, the earlier shapes stay.
  void bind(auto&& sizes_of, auto&& accept) {
    Undo undo(*this);
    std::ranges::fill(binders_, nullptr);
    for (size_t input = 0; input < axes_.size(); ++input) bind_input(input, sizes_of(input));
    accept();
    undo.is_wanted = false;
    are_set_ = true;
  }

  using Sizes = std::array<int64_t, GMILL_MAX_RANK>;
  // These give sizes to bind, in `room`, or throw if the input has none such.
  std::span<const int64_t> as_compiled(size_t input, Sizes& room) const;
  std::span<const int64_t> for_batch(size_t input, int64_t batch, Sizes& room) const;
  std::span<const int64_t> present_or_largest(size_t input, Sizes& room) const;

  // Whether the first axis of some input can vary, or has that size already.
  bool has_batch_axis_for(int64_t batch) const;

  // Whether the present shapes are within those that were last marked.
  bool are_within_mark() const;
  void mark() { std::ranges::copy(symbols_, marks_.begin()); }
  // Calls `action` with the marked shapes in place of the present ones.
  void at_mark(auto&& action) {
    const Undo undo(*this);
    std::ranges::copy(marks_, symbols_.begin());
    action();
  }
  // Makes `bind` refuse shapes beyond the mark.
  bool is_confined = false;
  // Makes `bind` take shapes that an input does not list, as upper bounds may be.
  bool takes_unlisted = false;

  // For the same function.
  void copy_from(const InputShapes& other);

 private:
  struct Axis {
    Range range;
    int symbol = -1;
    int64_t usual = GMILL_DYNAMIC;
  };
  // Puts the symbols back as it goes out of scope.
  struct Undo {
    explicit Undo(InputShapes& shapes) : shapes(shapes) { std::ranges::copy(shapes.symbols_, shapes.earlier_.begin()); }
    ~Undo() {
      if (is_wanted) std::ranges::copy(shapes.earlier_, shapes.symbols_.begin());
    }

    InputShapes& shapes;
    bool is_wanted = true;
  };

  void bind_input(size_t input, std::span<const int64_t> sizes);
  [[noreturn]] void refuse(size_t input, std::span<const int64_t> sizes, const std::string& reason) const;

  const Function& function_;
  std::vector<std::vector<Axis>> axes_;                        // For each input.
  std::vector<std::span<const std::vector<int64_t>>> listed_;  // The same.
  std::vector<int64_t> symbols_, earlier_, marks_;
  std::vector<const std::string*> binders_;  // For each symbol, the input that has just bound it.
  bool are_set_ = true;
};

}  // namespace gmill

// Writes a shader. All index arithmetic is in u32, and negative strides wrap around.
//
// Loops are unrolled here, since the guards that wgpu puts in every loop keep drivers from doing it.
#pragma once

#include <initializer_list>

#include "runtime/backends/gpu/shaders/space.hpp"

namespace gmill::gpu {

// The text with each of the marks replaced.
std::string fill(std::string_view text, std::initializer_list<std::pair<std::string_view, std::string>> marks);
// Copies of the text, in which `mark` counts from 0.
std::string repeat(int64_t count, std::string_view mark, std::string_view text);
// The WGSL type that computes with elements of this type. Booleans are 0 and 1.
std::string carrier(DType dtype, int lanes = 1);
int64_t power_of_two_from(int64_t least);

class Writer {
 public:
  using Spaces = std::initializer_list<const Space*>;

  explicit Writer(const Job& job) : job_(job) {}

  void add(std::string_view text) { source_.text += text; }
  // A size, a stride or a position, which may differ between dispatches of one pipeline. Returns its name.
  std::string number(const std::string& name, int64_t value);
  // These belong to the text.
  void constant(const std::string& name, int64_t value) { add(cat("const ", name, " = ", value, "u;\n")); }
  void flag(const std::string& name, bool value) { add(cat("const ", name, value ? " = true;\n" : " = false;\n")); }
  void real(const std::string& name, float value);

  // fn name(index: u32) -> At, an array with the offset of each column.
  void locate(const std::string& name, const Space& space);
  // fn name(offset: u32) -> the lanes. All offsets come from the spaces.
  void read(const std::string& name, size_t tensor, const Lanes& lanes = {}, Spaces spaces = {});
  // fn name(offset: u32, value)
  void write(const std::string& name, size_t tensor, const Lanes& lanes = {}, Spaces spaces = {});
  // fn checked(index, size: u32) -> u32, which counts negative indices from the end if `wraps`, and reports the rest.
  void check_indices(DType dtype, bool wraps);
  void use_math();

  // fn finish(at: At, column: u32, value), which runs a program on the value and the inputs from `first` on, and writes
  // the first result. With a `first` of 0, the program does not take the value.
  void finish(const Program& program, size_t first, const Lanes& lanes, Spaces spaces);
  // fn finish_four(at: At, column: u32, value: vec4f), for a column that is a multiple of 4 and may be past COLUMNS.
  void finish_four(const Program& program, size_t first, const Axis& columns, const Space& rows);

  // The shader must have defined fn work(group: u32, thread: u32).
  Source in_groups(const char* kernel, int64_t groups, int64_t threads);
  // Or fn each(index: u32).
  Source for_each(const char* kernel, int64_t count);

 private:
  // Declares the buffer and its offset, and says whether each vector is one of its elements.
  bool bind(const std::string& name, size_t tensor, const Lanes& lanes, Spaces spaces, bool writes);
  // fn report(low: u32, high: u32, size: u32), with the words of Source::fault.
  void use_faults();
  // The statements that end a shader.
  std::string check_for_cut_loops();

  const Job& job_;
  Source source_;
  bool has_math_ = false;
};

}  // namespace gmill::gpu

// Operators that only say where elements are. The planner turns them into addresses, or else into copies.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

struct ViewAxis {
  Dim size;
  int source = -1;  // The axis of the input that it walks, or -1 to repeat.
  Dim step = 1;

  bool operator==(const ViewAxis&) const = default;
  void fields(auto&& f) { f("size", size), f("source", source), f("step", step); }
};

// (x) -> y, where y[i...] is the element of x at `starts` plus, along each axis's source, its index times its step.
// That covers permuting, slicing, flipping, broadcasting, squeezing (no axis walks a source) and sliding windows
// (several do).
struct View {
  static constexpr std::string_view name = "View";
  Shape starts;  // One for each axis of x.
  std::vector<ViewAxis> axes;

  static View identity(const Shape& shape);
  // The view that undoes this one, if it only permutes the axes of `input` and adds or drops axes of size 1.
  std::optional<View> inverse(const Shape& input) const;
  Layout apply(const Layout& input) const;

  bool operator==(const View&) const = default;
  void fields(auto&& f) { f("starts", starts), f("axes", axes); }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int axis) const;
};

// (x) -> the same elements, in row-major order, under another shape.
struct Reshape {
  static constexpr std::string_view name = "Reshape";
  Shape shape;

  void fields(auto&& f) { f("shape", shape); }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int axis) const;
};

// (parts...) -> the parts, joined. Padding is a Concat too, with views of a constant or of the edges.
struct Concat {
  static constexpr std::string_view name = "Concat";
  int axis = 0;

  void fields(auto&& f) { f("axis", axis); }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int result_axis) const;
  Arrangement arrange(Types inputs, std::span<const Layout> layouts) const;
};

}  // namespace gmill

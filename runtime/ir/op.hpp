// A core operator is a plain struct, and Op holds any of them. The struct has:
//
//   name          how graph files and profiles call it
//   fields(f)     calls f("name", field) for each attribute
//   infer         the shape rule, which also validates: steps trust whatever it accepts
//   make_step     the code that runs it; operators that are only addressing have none
//
// and, where the defaults below do not suit, `reads`, `arrange`, `binds`, `takes_panels` and an `epilogue`.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/ir/attribute.hpp"
#include "runtime/ir/constraints.hpp"
#include "runtime/ir/layout.hpp"
#include "runtime/ir/program.hpp"
#include "runtime/ir/step.hpp"
#include "runtime/ir/tensor_type.hpp"

namespace gmill {

using Types = std::span<const TensorType>;
using Results = std::vector<TensorType>;

// Output position i covers the input positions i * stride - before + t * dilation, for t below size.
struct Window {
  int64_t size = 1, stride = 1, dilation = 1;
  Dim before, after;  // Padding, never negative.

  int64_t span() const { return (size - 1) * dilation + 1; }
  bool operator==(const Window&) const = default;
  void fields(auto&& f) {
    f("size", size), f("stride", stride), f("dilation", dilation), f("before", before), f("after", after);
  }
};

// How the positions along one axis of an operator's first result read one of its inputs.
struct AxisRead {
  enum Kind : std::uint8_t {
    Whole,      // Each may read anything, or depends on where it lies.
    Shared,     // All read the same elements, as with a weight or a broadcast axis.
    Pointwise,  // Position i reads position i of `axis`.
    Windowed,   // Position i reads `window` of `axis`.
    Causal,     // Position i reads the positions up to i of `axis`.
  };
  Kind kind = Whole;
  int axis = -1;
  Window window;
};

// One for each input.
using AxisMap = std::vector<AxisRead>;

// How an operator wants its operands to lie in memory. An empty order means row-major.
struct Arrangement {
  // Inputs that must first be copied into a dense buffer of the given order.
  std::vector<std::pair<int, Order>> copies;
  Order result;
  // The step takes any strides, for inputs and results alike, so long as each keeps its unit-stride axis.
  bool flexible = false;

  // Asks for a copy of an input, unless it is row-major already.
  void need_row_major(int input, Types inputs, std::span<const Layout> layouts);
  // The same, unless the input has unit stride along `axis`.
  void need_unit_stride(int input, int axis, Types inputs, std::span<const Layout> layouts);
};

// For shape rules.
void expect_inputs(std::string_view op, Types inputs, size_t least, size_t most);
void expect_float32(std::string_view op, Types inputs);
void expect_axis(std::string_view op, int axis, int rank);
// The number of positions that a window takes along an axis of `size`.
Dim window_count(const Window& window, const Dim& size, Constraints& constraints);

class Op {
 public:
  template <class T>
    requires requires { T::name; }
  Op(T op) : self_(std::make_shared<Model<T>>(std::move(op))) {}  // NOLINT(google-explicit-constructor)

  // Null if it is another operator.
  template <class T>
  const T* as() const {
    return name() == T::name ? &static_cast<const Model<T>&>(*self_).op : nullptr;
  }

  std::string_view name() const { return self_->name; }
  std::vector<Attribute> attributes() const { return self_->attributes(); }
  // The same operator with some attributes changed, for passes that treat all sizes or all bodies alike.
  Op with(std::span<const Attribute> attributes) const { return self_->with(attributes); }
  Results infer(Types inputs, Constraints& constraints) const { return self_->infer(inputs, constraints); }
  // By default, every input is read whole.
  AxisMap reads(Types inputs, int axis) const { return self_->reads(inputs, axis); }
  // By default, all operands are dense and row-major.
  Arrangement arrange(Types inputs, std::span<const Layout> layouts) const { return self_->arrange(inputs, layouts); }
  // The symbols that it binds from its data. By default, none.
  Shape binds() const { return self_->binds(); }
  // Whether the input is a matrix of weights, which must be packed to run. By default, none is.
  bool takes_panels(int input) const { return self_->takes_panels(input); }
  // Null unless the operator can run a program on its result.
  const Program* epilogue() const { return self_->epilogue(); }
  std::unique_ptr<Step> make_step(StepSetup& setup) const { return self_->make_step(setup); }

 private:
  struct Concept {
    explicit Concept(std::string_view name) : name(name) {}
    virtual ~Concept() = default;
    virtual std::vector<Attribute> attributes() const = 0;
    virtual Op with(std::span<const Attribute> attributes) const = 0;
    virtual Results infer(Types inputs, Constraints& constraints) const = 0;
    virtual AxisMap reads(Types inputs, int axis) const = 0;
    virtual Arrangement arrange(Types inputs, std::span<const Layout> layouts) const = 0;
    virtual Shape binds() const = 0;
    virtual bool takes_panels(int input) const = 0;
    virtual const Program* epilogue() const = 0;
    virtual std::unique_ptr<Step> make_step(StepSetup& setup) const = 0;

    std::string_view name;
  };

  template <class T>
  struct Model;

  std::shared_ptr<const Concept> self_;
};

Arrangement row_major_arrangement(Types inputs, std::span<const Layout> layouts);

template <class T>
struct Op::Model final : Concept {
  explicit Model(T op) : Concept(T::name), op(std::move(op)) {}

  std::vector<Attribute> attributes() const override {
    std::vector<Attribute> all;
    T(op).fields([&](const char* name, auto& field) { AttributeWriter(all.emplace_back(name)).put(field); });
    return all;
  }

  Op with(std::span<const Attribute> attributes) const override {
    T changed = op;
    for (const Attribute& attribute : attributes) {
      bool known = false;
      changed.fields([&](const char* name, auto& field) {
        if (attribute.name != name) return;
        AttributeReader(attribute).get(field);
        known = true;
      });
      expect(known, T::name, " has no attribute '", attribute.name, "'");
    }
    return changed;
  }

  Results infer(Types inputs, Constraints& constraints) const override { return op.infer(inputs, constraints); }

  AxisMap reads(Types inputs, int axis) const override {
    if constexpr (requires { &T::reads; }) return op.reads(inputs, axis);
    return AxisMap(inputs.size());
  }

  Arrangement arrange(Types inputs, std::span<const Layout> layouts) const override {
    if constexpr (requires { &T::arrange; }) return op.arrange(inputs, layouts);
    return row_major_arrangement(inputs, layouts);
  }

  Shape binds() const override {
    if constexpr (requires { &T::binds; }) return op.binds();
    return {};
  }

  bool takes_panels(int input) const override {
    if constexpr (requires { &T::takes_panels; }) return op.takes_panels(input);
    return false;
  }

  const Program* epilogue() const override {
    if constexpr (requires { &T::epilogue; }) return &op.epilogue;
    return nullptr;
  }

  std::unique_ptr<Step> make_step(StepSetup& setup) const override {
    if constexpr (requires { &T::make_step; }) return op.make_step(setup);
    return nullptr;
  }

  T op;
};

}  // namespace gmill

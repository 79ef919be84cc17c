// Builds a function from core operators. Importers and passes all go through it.
//
// It does not add what it already has or can work out: repeated nodes are shared, small constants are folded, and
// arithmetic on sizes stays symbolic. Large constant expressions wait until the compiler's last pass, so that no
// intermediate copy of the weights is held.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/ir/function.hpp"

namespace gmill {

class Builder;

// A value of a function under construction. It is a cheap handle, valid while its builder lives.
class Tensor {
 public:
  Tensor() = default;
  Tensor(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  // False for the default handle, which stands for an operand that is absent.
  explicit operator bool() const { return builder_ != nullptr; }
  bool operator==(const Tensor&) const = default;

  Builder& builder() const { return *builder_; }
  ValueId id() const { return id_; }
  TensorType type() const;
  DType dtype() const;
  Shape shape() const;
  int rank() const;
  // A negative axis counts from the end.
  Dim size(int axis) const;

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = 0;
};

using Tensors = std::vector<Tensor>;

// Constants and symbolic contents of up to this many elements are worked out as soon as they are added.
inline constexpr int64_t small_count = 1024;
bool is_small(const Shape& shape);

class Builder {
 public:
  explicit Builder(std::string name = "main");
  // Builds a body of `outer`, whose symbols it shares.
  explicit Builder(Builder& outer);
  ~Builder();

  // The names of the model's nodes that the next nodes stand for.
  void set_sources(std::vector<std::string> sources);
  // Those of a node that is already there. They may repeat until `finish`.
  std::vector<std::string>& sources_of(int node);

  Dim symbol(std::string name, Range range = any_size);
  Constraints& constraints();

  Tensor input(std::string name, TensorType type);
  void output(std::string name, Tensor value);
  // Makes `input` an in-out argument.
  void update(Tensor input, Tensor value);

  Tensor weight(std::shared_ptr<const Weight> weight);
  // Copies the row-major elements.
  Tensor constant(DType dtype, const Shape& shape, const void* elements);
  Tensor scalar(DType dtype, double value);
  // An integer or boolean tensor whose elements are sizes.
  Tensor from_dims(const Shape& elements, const std::vector<int64_t>& shape, DType dtype = DType::I64);

  Tensors add(const Op& op, const Tensors& inputs);

  // Whether it depends on neither inputs nor symbols.
  bool is_constant(Tensor value) const;
  // Computes a constant now. Null if it is not one.
  std::shared_ptr<const Weight> evaluate(Tensor value);
  // The value of a constant that is one element, or one element repeated.
  std::optional<double> uniform_value(Tensor value);
  // The row-major elements of a small integer or boolean tensor, if they are known as sizes.
  std::optional<Shape> known_dims(Tensor value);
  // The same, or else new symbols that are bound from the data in mid-run. The tensor's own shape must be fixed.
  Shape to_dims(Tensor value, Range range = {});

  // A value of an enclosing builder, as this body sees it. Constants and sizes stay known.
  Tensor capture(Tensor outer);
  // Adds an If on the outputs of two bodies, which must agree in count, type and rank.
  Tensors choose(Tensor condition, Builder& then_body, Builder& else_body);
  // Adds a Loop. The inputs that its body declares are the count and then those that start as `initial`.
  Tensors repeat(const Dim& limit, Builder& body, Tensors initial, Shape varying);

  const Function& function() const;
  // Drops what the outputs do not need. The builder and its tensors are then spent.
  Function finish();

 private:
  struct State;

  Tensors append(const Op& op, const Tensors& inputs);
  // Adds the nodes of `function`, with `inputs` for its own, and returns its outputs.
  Tensors splice(const Function& function, const Tensors& inputs);

  std::unique_ptr<State> state_;
};

}  // namespace gmill

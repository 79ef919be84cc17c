// What the lowering of one layer works with.
//
// To Core ML, every tensor of a network is float32. Here shapes, positions and truth values keep their own types until
// a layer needs them as numbers, so that arithmetic on sizes is done at compile time.
#pragma once

#include "compiler/coreml/fields.hpp"
#include "compiler/coreml/network/scope.hpp"
#include "compiler/import/named_import.hpp"
#include "compiler/import/protobuf.hpp"
#include "compiler/lower/vocabulary.hpp"

namespace gmill::coreml::layers {

using namespace lower;

// In the rank-5 convention. Other ranks count them from the end too.
inline constexpr int sequence_axis = -5, channel_axis = -3, height_axis = -2, width_axis = -1;

using Numbers = google::protobuf::RepeatedField<int64_t>;

inline Field parameters_of(const nn::Layer& layer) { return find_field(layer.unknown_fields(), 100, UINT32_MAX); }

struct Call {
  Scope& scope;
  const nn::Layer& layer;
  std::string_view encoded_parameters;
  Tensors inputs;
  mutable google::protobuf::Arena arena;

  template <class Message>
  const Message& parameters() const {
    Message& message = *google::protobuf::Arena::Create<Message>(&arena);
    expect(message.ParseFromString(encoded_parameters), "its parameters are damaged");
    return message;
  }

  Builder& builder() const { return scope.builder(); }
  bool has(size_t input) const { return input < inputs.size(); }
  // In its own type.
  Tensor operator[](size_t input) const;
  Tensor real(size_t input = 0) const { return cast((*this)[input], DType::F32); }
  Tensor whole(size_t input) const;
  // The elements of an input.
  Shape sizes(size_t input, Range range = any_size) const;
  // The same, or `fixed` if the layer has no such input.
  Shape sizes_or(size_t input, const Numbers& fixed, Range range = any_size) const;
  // Of the first input. A negative one counts from the end.
  int axis(int64_t given) const;
  Tensor scalar(double value) const { return builder().scalar(DType::F32, value); }

  // As float32. Quantised weights have their scales along `output_axis`.
  Tensor weights(const nn::Weights& stored, const Shape& shape, int output_axis = 0) const;
  // A value for each channel, or one for all.
  Tensor channel_weights(const nn::Weights& stored) const;
};

struct Kind : NamedImport<Call, Tensors> {
  constexpr Kind(uint32_t field, std::string_view name, auto lower) : NamedImport(name, lower), field(field) {}

  uint32_t field;  // Its number in Core ML's schema.
};
using Kinds = std::span<const Kind>;

Kinds control_kinds();
Kinds elementwise_kinds();
Kinds indexing_kinds();
Kinds line_kinds();
Kinds recurrent_kinds();
Kinds shape_kinds();
Kinds window_kinds();

inline Shape to_shape(const Numbers& numbers) { return {numbers.begin(), numbers.end()}; }
// Core ML reads a parameter that is 0 as not given.
inline double given_or(double value, double otherwise) { return value == 0 ? otherwise : value; }

// The option that an enumeration names.
template <class T>
T option(int64_t number, std::initializer_list<T> options) {
  if (number < 0 || number >= std::ssize(options)) fail(GMILL_UNSUPPORTED, "its mode ", number, " is unknown");
  return options.begin()[number];
}

Tensor truth(Tensor x);
// All as int64, if they are sizes or small whole constants and not all are float32. Otherwise all as float32.
Tensors as_numbers(Tensors operands);
// Applies `function` to x as [batch, channels, height, width], and restores the axes before the channels.
Tensor on_images(Tensor x, const std::function<Tensor(Tensor)>& function);
Tensor activate(const Call& call, const nn::Activation& activation, Tensor x);

}  // namespace gmill::coreml::layers

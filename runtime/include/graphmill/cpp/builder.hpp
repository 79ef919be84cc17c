// The builder of builder.h, for C++. Include graphmill/graphmill.hpp.
#pragma once

#include <functional>
#include <string>

#include "graphmill/cpp/compile.hpp"
#include "graphmill/cpp/tensor.hpp"

namespace graphmill {

// A size of an input. A negative one is flexible, as is a name or a {min, max} pair.
struct Size : gmill_size {
  template <std::integral Integer>
  constexpr Size(Integer size) : Size(std::cmp_less(size, 0) ? GMILL_DYNAMIC : static_cast<int64_t>(size), nullptr) {}
  constexpr Size(const char* label) : Size(GMILL_DYNAMIC, GMILL_DYNAMIC, label) {}
  constexpr Size(int64_t least, int64_t most, const char* label = nullptr) : gmill_size{least, most, label} {}

 private:
  constexpr Size(int64_t size, std::nullptr_t) : Size(size, size) {}
};

class Builder : public detail::Handle<gmill_builder, gmill_builder_destroy> {
 public:
  explicit Builder(const char* function = "main") : Handle(detail::get<gmill_builder*>(gmill_builder_make, function)) {}

  Tensor input(const char* name, List<Size> shape, gmill_type type = GMILL_FLOAT32,
               gmill_intent intent = GMILL_INTENT_IN) {
    const std::vector<gmill_size> sizes(shape.begin(), shape.end());
    return add(gmill_builder_input, name, intent, type, sizes.size(), sizes.data());
  }
  Tensor in_out(const char* name, List<Size> shape, gmill_type type = GMILL_FLOAT32) {
    return input(name, shape, type, GMILL_INTENT_IN_OUT);
  }
  void output(const char* name, Tensor x) { check(gmill_builder_output(get(), name, x.get())); }
  void set_label(const char* label) { check(gmill_builder_set_label(get(), label)); }

  Tensor scalar(double number, gmill_type type = GMILL_FLOAT32) { return add(gmill_builder_scalar, type, number); }
  Tensor constant(const gmill_tensor& elements) { return add(gmill_builder_constant, &elements); }
  template <std::ranges::contiguous_range Elements>
  Tensor constant(const Elements& elements, List<int64_t> shape) {
    return constant(describe(elements, shape));
  }
  template <std::ranges::contiguous_range Elements>
  Tensor constant(const Elements& elements) {
    return constant(describe(elements));
  }
  Tensor indexed_constant(const gmill_tensor& indices, const gmill_tensor& palette) {
    return add(gmill_builder_indexed_constant, &indices, &palette);
  }
  Tensor coo_constant(List<int64_t> shape, const gmill_tensor& coordinates, const gmill_tensor& elements) {
    return add(gmill_builder_coo_constant, shape.size(), shape.data(), &coordinates, &elements);
  }
  Tensor csr_constant(std::array<int64_t, 2> shape, const gmill_tensor& row_starts, const gmill_tensor& columns,
                      const gmill_tensor& elements) {
    return add(gmill_builder_csr_constant, shape.data(), &row_starts, &columns, &elements);
  }
  Tensor reloadable(const char* name, gmill_tensor weight) {
    weight.name = name;
    return add(gmill_builder_reloadable, &weight);
  }

  Tensor concatenate(List<Tensor> parts, int64_t axis = 0) {
    std::vector<gmill_value*> values;
    for (const Tensor& part : parts) values.push_back(part.get());
    return add(gmill_builder_concatenate, values.size(), values.data(), axis);
  }

 private:
  template <class Function, class... Arguments>
  Tensor add(Function function, Arguments... arguments) {
    return {get(), detail::get<gmill_value*>(function, get(), arguments...)};
  }
};

// A graph with the function of each builder.
inline Graph compile(List<std::reference_wrapper<Builder>> builders, const CompileOptions& options = {}) {
  std::vector<gmill_builder*> handles;
  for (const Builder& builder : builders) handles.push_back(builder.get());
  return Graph::make(gmill_compile_from_builders, handles.size(), handles.data(), options.get());
}

// `define` declares the inputs. It adds outputs itself, or returns a tensor or a range of them, which are named
// "output0", "output1" and so on.
template <std::invocable<Builder&> Define>
Graph make_graph(const CompileOptions& options, Define&& define) {
  using Result = std::remove_cvref_t<std::invoke_result_t<Define, Builder&>>;
  Builder builder;
  if constexpr (std::is_void_v<Result>) {
    define(builder);
  } else if constexpr (std::is_same_v<Result, Tensor>) {
    builder.output("output0", define(builder));
  } else {
    int count = 0;
    for (const Tensor& result : define(builder)) builder.output(("output" + std::to_string(count++)).c_str(), result);
  }
  return compile({builder}, options);
}

template <std::invocable<Builder&> Define>
Context make_context(const CompileOptions& options, Define&& define) {
  return Context(make_graph(options, define));
}

template <std::invocable<Builder&> Define>
Context make_context(Define&& define) {
  return make_context(CompileOptions(), define);
}

}  // namespace graphmill

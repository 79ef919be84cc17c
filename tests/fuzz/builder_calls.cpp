// The calls of graphmill/builder.h, in any order.
#include "graphmill/builder.h"
#include "tests/fuzz/choices.hpp"

namespace gmill::fuzz {
namespace {

// Arguments are chosen one statement at a time, since compilers differ in the order in which they evaluate a call's.
class Building {
 public:
  explicit Building(Choices& choices) : choose(choices) { succeeds(gmill_builder_make(nullptr, &builder)); }
  Building(const Building&) = delete;
  ~Building() { gmill_builder_destroy(builder); }

  void add() {
    constexpr void (Building::* groups[])() = {&Building::argument, &Building::constant, &Building::elementwise,
                                               &Building::line,     &Building::layer,    &Building::shape,
                                               &Building::index};
    a = value(), b = value(), c = value();
    list = choose.numbers(choose.below(4));
    n = choose.number();
    yes = choose.flag();
    result = nullptr;
    (this->*(values.empty() ? groups[0] : choose.one_of(groups)))();
    if (result) values.push_back(result);
  }

  gmill_graph* compile() {
    gmill_compile_options* options = nullptr;
    succeeds(gmill_compile_options_make(&options));
    succeeds(gmill_builder_output(builder, "y", values.empty() ? nullptr : values.back()));
    succeeds(gmill_compile_options_set_target_single_thread(options, choose.flag()));
    succeeds(gmill_compile_options_set_precision(options, choose.up_to(GMILL_PRECISION_HALF)));
    succeeds(gmill_compile_options_set_optimization_preference(options, choose.up_to(GMILL_OPTIMIZE_NONE)));
    if (choose.below(4) == 3) succeeds(gmill_compile_options_set_stream_axis(options, "a", -1));
    if (choose.below(4) == 3) succeeds(gmill_compile_options_add_state(options, "y", name()));
    gmill_graph* graph = nullptr;
    succeeds(gmill_compile_from_builders(1, &builder, options, &graph));
    gmill_compile_options_destroy(options);
    return graph;
  }

 private:
  gmill_value* value() {
    return values.empty() || choose.seldom() ? nullptr : values[values.size() - 1 - choose.below(values.size())];
  }
  gmill_value* perhaps() { return choose.below(4) == 3 ? value() : nullptr; }

  const char* name() {
    constexpr const char* names[] = {"a", "b", "c", "d", "y", "", nullptr};
    return choose.one_of(names);
  }

  void argument() {
    if (!values.empty() && choose.seldom()) return void(succeeds(gmill_builder_output(builder, name(), a)));
    std::vector<gmill_size> sizes(choose.seldom() ? choose.below(10) : choose.below(5));
    for (gmill_size& size : sizes) {
      size.min = size.max = choose.number();
      if (choose.below(4) == 3) size = {size.min, choose.flag() ? GMILL_DYNAMIC : choose.number(), name()};
    }
    const gmill_intent intent = choose.below(4) == 3 ? GMILL_INTENT_IN_OUT : GMILL_INTENT_IN;
    const gmill_type type = choose.type();
    const char* const label = values.empty() ? "a" : name();
    succeeds(gmill_builder_input(builder, label, intent, type, sizes.size(), sizes.data(), &result));
  }

  void constant() {
    Tensors tensors;
    const size_t kind = choose.below(8);
    for (size_t i = 0; i < (kind < 3 ? 3 : 1); ++i) {
      gmill_tensor tensor{.type = choose.type(), .rank = choose.below(5), .name = "w"};
      std::ranges::copy(choose.numbers(tensor.rank), tensor.shape);
      choose.add_tensor(tensors, tensor, 6);
    }
    const gmill_tensor* const x = tensors.all.data();
    const int64_t matrix[] = {n, choose.number()};
    switch (kind) {
      case 0: succeeds(gmill_builder_indexed_constant(builder, x, x + 1, &result)); break;
      case 1: succeeds(gmill_builder_coo_constant(builder, list.size(), list.data(), x, x + 1, &result)); break;
      case 2: succeeds(gmill_builder_csr_constant(builder, matrix, x, x + 1, x + 2, &result)); break;
      case 3: succeeds(gmill_builder_scalar(builder, x->type, static_cast<double>(n), &result)); break;
      case 4: succeeds(gmill_builder_reloadable(builder, x, &result)); break;
      default: succeeds(gmill_builder_constant(builder, x, &result));
    }
  }

  void elementwise() {
    const auto real = static_cast<double>(n);
    switch (choose.below(5)) {
      case 0: succeeds(gmill_builder_cast(builder, a, choose.type(), &result)); break;
      case 1: succeeds(gmill_builder_unary(builder, choose.up_to(GMILL_UNARY_GELU_SIGMOID), a, &result)); break;
      case 2: succeeds(gmill_builder_binary(builder, choose.up_to(GMILL_BINARY_GREATER_EQUAL), a, b, &result)); break;
      case 3: succeeds(gmill_builder_ternary(builder, choose.up_to(GMILL_TERNARY_SELECT), a, b, c, &result)); break;
      default:
        succeeds(gmill_builder_activation(builder, choose.up_to(GMILL_ACTIVATION_SCALED_TANH), a, real, 6, &result));
    }
  }

  void line() {
    gmill_normalization_options options{sizeof options, 1e-5, list.size(), list.data(), perhaps(), perhaps()};
    if (yes) options.mean = b, options.variance = c;
    const gmill_reduction reduction = choose.up_to(GMILL_REDUCTION_ARG_MAX);
    switch (choose.below(6)) {
      case 0: succeeds(gmill_builder_reduce(builder, reduction, a, list.size(), list.data(), yes, &result)); break;
      case 1: succeeds(gmill_builder_cumulative_sum(builder, a, n, yes, choose.flag(), &result)); break;
      case 2: succeeds(gmill_builder_softmax(builder, a, n, yes, &result)); break;
      case 3: succeeds(gmill_builder_top_k(builder, a, n, choose.number(), yes, &result, &b)); break;
      case 4: succeeds(gmill_builder_arg_sort(builder, a, n, yes, &result)); break;
      default:
        succeeds(gmill_builder_normalize(builder, choose.up_to(GMILL_NORMALIZATION_BATCH), a, &options, &result));
    }
  }

  void layer() {
    gmill_window_options window{.struct_size = sizeof window, .ceil_mode = yes};
    for (int64_t* field : {window.strides, window.dilations, window.before, window.after, window.output_padding}) {
      if (choose.below(4) == 3) std::ranges::copy(choose.numbers(GMILL_MAX_WINDOW_RANK), field);
    }
    window.padding = choose.up_to(GMILL_PADDING_SAME_LOWER);
    window.groups = choose.flag() ? n : 0;
    const gmill_value* const bias = perhaps();
    const gmill_recurrent_options cell{sizeof cell, b, c, bias, perhaps(), perhaps(), perhaps()};
    const gmill_pooling pooling = choose.up_to(GMILL_POOLING_L2);
    switch (choose.below(5)) {
      case 0: succeeds(gmill_builder_matmul(builder, a, b, bias, yes, choose.flag(), &result)); break;
      case 1: succeeds(gmill_builder_conv(builder, a, b, bias, &window, &result)); break;
      case 2: succeeds(gmill_builder_conv_transpose(builder, a, b, bias, &window, &result)); break;
      case 3: succeeds(gmill_builder_pool(builder, pooling, a, list.size(), list.data(), &window, &result)); break;
      default:
        succeeds(gmill_builder_recurrent(builder, choose.up_to(GMILL_CELL_LSTM), a, &cell, yes ? &cell : nullptr,
                                         &result, &b, nullptr));
    }
  }

  void shape() {
    gmill_value* const parts[] = {a, b, c};
    const std::vector<int64_t> after = choose.numbers(list.size());
    const gmill_pad_mode mode = choose.up_to(GMILL_PAD_REPLICATE);
    switch (choose.below(8)) {
      case 0: succeeds(gmill_builder_shape(builder, a, &result)); break;
      case 1: succeeds(gmill_builder_reshape(builder, a, list.size(), list.data(), &result)); break;
      case 2: succeeds(gmill_builder_reshape_dynamic(builder, a, b, &result)); break;
      case 3: succeeds(gmill_builder_transpose(builder, a, list.size(), list.data(), &result)); break;
      case 4: succeeds(gmill_builder_squeeze(builder, a, list.size(), list.data(), &result)); break;
      case 5: succeeds(gmill_builder_unsqueeze(builder, a, list.size(), list.data(), &result)); break;
      case 6: succeeds(gmill_builder_concatenate(builder, choose.below(4), parts, n, &result)); break;
      default:
        succeeds(gmill_builder_pad(builder, mode, a, list.size(), list.data(), after.data(), perhaps(), &result));
    }
  }

  void index() {
    std::vector<gmill_range> ranges;
    for (const int64_t start : list) ranges.push_back({start, choose.number(), choose.number(), choose.below(4) == 3});
    const gmill_indexing kind = choose.up_to(GMILL_INDEXING_ND);
    switch (choose.below(4)) {
      case 0: succeeds(gmill_builder_slice(builder, a, ranges.size(), ranges.data(), &result)); break;
      case 1: succeeds(gmill_builder_assign(builder, a, b)); break;
      case 2: succeeds(gmill_builder_gather(builder, kind, a, b, n, &result)); break;
      default: succeeds(gmill_builder_scatter(builder, kind, a, b, n, c, choose.up_to(GMILL_SCATTER_MAX), &result));
    }
  }

  Choices& choose;
  gmill_builder* builder = nullptr;
  std::vector<gmill_value*> values;
  // What the next call may take, and what it gives.
  gmill_value *a = nullptr, *b = nullptr, *c = nullptr, *result = nullptr;
  std::vector<int64_t> list;
  int64_t n = 0;
  bool yes = false;
};

}  // namespace

gmill_graph* call_builder(Choices& choose) {
  Building building(choose);
  for (size_t count = 2 + choose.below(24); count > 0; --count) building.add();
  return building.compile();
}

}  // namespace gmill::fuzz

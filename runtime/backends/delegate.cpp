// A back end computes only sums, from and to dense tiles. Tasks, strides and epilogues stay on this side.
#include "runtime/backends/delegate.hpp"

#include <map>

#include "kernels/panels.hpp"
#include "runtime/backends/interface.hpp"
#include "runtime/memory.hpp"
#include "runtime/ops/conv.hpp"
#include "runtime/ops/matmul.hpp"
#include "runtime/steps/elementwise.hpp"
#include "runtime/steps/nest.hpp"

namespace gmill {
namespace {

// Operand 0 is written, and the inputs of a program follow.
using Loops = Nest<1 + max_program_inputs>;
using Pointers = std::array<std::byte*, 1 + max_program_inputs>;
constexpr int target = 0, source = 1, first_extra = 2;

// A back end's order of summing may follow the size of a tile, so that size never follows the number of threads.
constexpr int64_t tile_elements = 64 * 1024, tile_weights = 512 * 1024, least_tile_columns = 128;

// Runs a program over operands of any strides.
class Sweep {
 public:
  Sweep(const Program& program, std::vector<Elementwise::Input> inputs, const kernels::Kernels& kernels)
      : inputs_(std::move(inputs)),
        elementwise_(program.empty() ? Program{{Opcode::Cast, DType::F32, {input_operand(0)}}} : program, inputs_,
                     kernels) {}

  static Loops plan(const std::vector<Loops::Axis>& axes) {
    Loops loops(static_cast<int>(axes.size()));
    for (const Loops::Axis& axis : axes) loops.add(axis);
    loops.merge();
    loops.columns = loops.take();
    loops.rows = loops.take([](const Loops::Axis& axis) { return axis.strides[source] == 1; });
    if (loops.rows.size == 1) loops.rows = loops.take();
    loops.cut(loops.rows.size, loops.columns.size);
    return loops;
  }

  int64_t scratch() const { return elementwise_.scratch(); }

  void run(const Loops& loops, const Pointers& starts, std::byte* scratch) const {
    const auto &rows = loops.rows.strides, &columns = loops.columns.strides;
    loops.for_tiles(0, loops.count(), [&](const Loops::Tile& tile) {
      Elementwise::Source inputs[max_program_inputs];
      for (size_t i = source; i <= inputs_.size(); ++i)
        inputs[i - source] = {starts[i] + tile.offsets[i] * size_of(inputs_[i - source].dtype), rows[i], columns[i]};
      float* result = reinterpret_cast<float*>(starts[target]) + tile.offsets[target];
      elementwise_.run(tile.rows, tile.columns, inputs, {result, rows[target], columns[target]}, scratch);
    });
  }

 private:
  std::vector<Elementwise::Input> inputs_;
  Elementwise elementwise_;
};

std::vector<Elementwise::Input> epilogue_inputs(const StepSetup& setup) {
  std::vector<Elementwise::Input> inputs{{DType::F32, nullptr}};
  for (int i = first_extra; i < std::ssize(setup.inputs()); ++i)
    inputs.push_back({setup.inputs()[i].dtype, setup.weight(i)});
  return inputs;
}

backend::Product product_of(const Conv& op, const Weight& weights) {
  const Shape& shape = weights.type.shape;
  const int64_t depth = shape.end()[-2].value(), columns = shape.back().value();
  const Panels panels(depth, columns);
  backend::Product product{.windows = static_cast<int>(op.windows.size()),
                           .groups = op.depthwise ? columns : element_count({shape.begin(), shape.end() - 2}).value(),
                           .inputs = depth,
                           .outputs = op.depthwise ? 1 : columns,
                           .weights = weights.elements<float>().data(),
                           .matrix_size = panels.size,
                           .panel_stride = panels.stride,
                           .panel_width = panels.width,
                           .depthwise = op.depthwise};
  for (int i = 0; i < product.windows; ++i) {
    product.inputs /= product.size[i] = op.windows[i].size;
    product.stride[i] = op.windows[i].stride;
    product.dilation[i] = op.windows[i].dilation;
  }
  return product;
}

bool wants(const BackendChoice& choice, const backend::Product& product, const backend::Extent* whole,
           const kernels::Kernels& kernels) {
  return choice.policy == GMILL_BACKEND_WHERE_SUPPORTED || choice.backend->is_faster(&product, whole, kernels.name);
}

// Some positions along one axis of the result, and the part of the input that they read.
struct Span {
  int64_t output = 1, input = 1, before = 0;
  auto operator<=>(const Span&) const = default;
};

class DelegatedStep final : public Step {
 public:
  // A matrix product comes as a convolution with no windows.
  DelegatedStep(const Conv& op, const backend::Product& product, std::unique_ptr<Step> own, StepSetup& setup,
                const BackendChoice& choice)
      : backend_(*choice.backend),
        policy_(choice.policy),
        kernels_(setup.kernels()),
        own_(std::move(own)),
        product_(product),
        gather_({}, {{DType::F32, nullptr}}, setup.kernels()),
        finish_(op.epilogue, epilogue_inputs(setup), setup.kernels()) {
    for (const Window& window : op.windows) before_slots_.push_back(setup.slot(window.before));
    const int64_t depth = setup.inputs()[1].shape.end()[-2].value();
    columns_ = product_.groups * product_.outputs;
    const int64_t fitting = std::max(tile_weights / depth, least_tile_columns);
    block_columns_ = product_.groups > 1 ? columns_ : even_block(columns_, fitting, 4 * panel_width);
    flops_per_element_ = 2 * depth;
  }

  Work resize(const Sizes& sizes) override {
    resolve(sizes);
    std::vector<Span> whole;
    for (const Axis& axis : axes_) whole.push_back(axis.whole);
    const backend::Extent extent = extent_of(whole);
    if (!wants({&backend_, policy_}, product_, &extent, kernels_) || !cut_into_tiles()) {
      tiles_.clear();
      return own_->resize(sizes);
    }
    return {std::ssize(tiles_), patch_bytes_ + sums_bytes_ + work_bytes_,
            flops_per_element_ * sizes.outputs[0].count()};
  }

  void run(const Frame& frame, int64_t first, int64_t last, std::byte* scratch) const override {
    if (tiles_.empty()) return own_->run(frame, first, last, scratch);
    std::byte *const patch = scratch, *const sums = patch + patch_bytes_, *const work = sums + sums_bytes_;
    for (const auto& [form, offsets] : std::span(tiles_).subspan(first, last - first)) {
      Pointers starts{};
      for (size_t i = 0; i < operands_.size(); ++i)
        starts[i] = frame.at(operands_[i].address) + offsets[i] * size_of(operands_[i].dtype);
      if (form->gather) gather_.run(*form->gather, {patch, starts[source]}, work);
      const auto* x = reinterpret_cast<const float*>(form->gather ? patch : starts[source]);
      check(backend_.run(form->plan, x, reinterpret_cast<float*>(sums), work));
      starts[source] = sums;
      finish_.run(form->finish, starts, work);
    }
  }

  const char* kernel() const override { return tiles_.empty() ? own_->kernel() : backend_.name; }

 private:
  struct Axis {
    Span whole;
    int64_t stride = 1, window_span = 1;
    Loops::Offsets strides{};  // Of the result, the input and the extras.
  };
  // What tiles of the same sizes and weights share.
  struct Form {
    const void* plan;
    std::optional<Loops> gather;  // Unless the input is dense where it lies.
    Loops finish;
  };
  struct Tile {
    const Form* form;
    Loops::Offsets offsets;
  };
  using Layer = std::unique_ptr<void, void (*)(void*)>;

  void check(gmill_status status) const {
    if (status == GMILL_OUT_OF_MEMORY) throw std::bad_alloc();
    if (status != GMILL_OK) fail(status, "the back end '", backend_.name, "' failed");
  }

  void resolve(const Sizes& sizes) {
    const Operand &x = sizes.inputs[0], &y = sizes.outputs[0];
    operands_ = {y, x};
    operands_.insert(operands_.end(), sizes.inputs.begin() + first_extra, sizes.inputs.end());
    axes_.clear();
    for (int back = y.rank; back > 0; --back) {
      Axis& axis = axes_.emplace_back(Span{y.size_from_end(back), x.size_from_end(back)});
      for (size_t i = 0; i < operands_.size(); ++i) axis.strides[i] = operands_[i].stride_from_end(back);
      if (const int i = product_.windows - back; i >= 0) {
        axis.whole.before = sizes.slots[before_slots_[i]];
        axis.stride = product_.stride[i];
        axis.window_span = (product_.size[i] - 1) * product_.dilation[i] + 1;
      }
    }
    const auto channel = axes_.end() - 1 - product_.windows;
    channel_ = *channel;
    axes_.erase(channel);
  }

  backend::Extent extent_of(const std::vector<Span>& spans) const {
    backend::Extent extent{.batch = 1};
    for (int i = product_.windows - static_cast<int>(spans.size()); const auto& [output, input, before] : spans) {
      if (i < 0) extent.batch *= output;
      if (i >= 0) extent.output[i] = output, extent.input[i] = input, extent.before[i] = before;
      ++i;
    }
    return extent;
  }

  // Returns whether the back end takes them all.
  bool cut_into_tiles() {
    tiles_.clear();
    forms_.clear();
    for (const Layer& layer : layers_) backend_.drop_plans(layer.get());
    patch_bytes_ = sums_bytes_ = 0;
    work_bytes_ = std::max(gather_.scratch(), finish_.scratch());

    std::vector<int64_t> blocks(axes_.size());
    int64_t room = tile_elements / block_columns_, count = 1;
    for (size_t i = axes_.size(); i-- > 0; room /= blocks[i]) {
      blocks[i] = even_block(axes_[i].whole.output, std::max<int64_t>(room, 1));
      count *= ceil_div(axes_[i].whole.output, blocks[i]);
    }
    std::vector<Span> spans(axes_.size());
    for (int64_t column = 0; column < columns_; column += block_columns_) {
      for (int64_t number = 0; number < count; ++number) {
        Loops::Offsets offsets{};
        move(offsets, channel_, column, 0);
        for (int64_t i = std::ssize(axes_) - 1, rest = number; i >= 0; --i) {
          const auto& [whole, stride, window_span, strides] = axes_[i];
          const int64_t across = ceil_div(whole.output, blocks[i]), first = rest % across * blocks[i];
          const int64_t output = std::min(blocks[i], whole.output - first), start = first * stride - whole.before;
          const int64_t inside = std::max<int64_t>(start, 0);
          // A whole axis keeps the positions that no window reads, so that its input stays dense.
          const int64_t end = across == 1 ? whole.input : start + (output - 1) * stride + window_span;
          spans[i] = {output, std::min(end, whole.input) - inside, inside - start};
          if (spans[i].input <= 0) return false;
          move(offsets, axes_[i], first, inside);
          rest /= across;
        }
        const Form* form = form_of(column, spans);
        if (!form) return false;
        tiles_.push_back({form, offsets});
      }
    }
    return true;
  }

  static void move(Loops::Offsets& offsets, const Axis& axis, int64_t in_result, int64_t in_input) {
    for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += (i == source ? in_input : in_result) * axis.strides[i];
  }

  // Layers are asked for in order, and are kept when sizes change.
  void* layer_of(int64_t column) {
    if (column / block_columns_ == std::ssize(layers_)) {
      backend::Product part = product_;
      part.weights += column / panel_width * part.panel_stride;
      part.outputs = std::min(part.outputs - column, block_columns_);
      void* made = nullptr;
      layers_.reserve(layers_.size() + 1);
      check(backend_.make_layer(&part, &made));
      layers_.emplace_back(made, backend_.destroy_layer);
    }
    return layers_[column / block_columns_].get();
  }

  const Form* form_of(int64_t column, const std::vector<Span>& spans) {
    if (const auto known = forms_.find({column, spans}); known != forms_.end()) return &known->second;
    const backend::Extent extent = extent_of(spans);
    const void* plan = nullptr;
    int64_t scratch = 0;
    const gmill_status status = backend_.add_plan(layer_of(column), &extent, &plan, &scratch);
    if (status == GMILL_UNSUPPORTED) return nullptr;
    check(status);

    std::vector<Loops::Axis> reads, writes;
    int64_t patch = 1, sums = 1;
    bool is_dense = true;
    const auto add = [&](const Axis& axis, const Span& span) {
      is_dense &= span.input == 1 || axis.strides[source] == patch;
      reads.push_back({span.input, {patch, axis.strides[source]}});
      writes.emplace_back(span.output, axis.strides).strides[source] = sums;
      patch *= span.input, sums *= span.output;
    };
    add(channel_, {std::min(block_columns_, columns_ - column), channel_.whole.input});
    for (size_t i = axes_.size(); i-- > 0;) add(axes_[i], spans[i]);
    const auto bytes = [](int64_t elements) { return round_up(elements * size_of(DType::F32), alignment); };
    patch_bytes_ = std::max(patch_bytes_, is_dense ? 0 : bytes(patch));
    sums_bytes_ = std::max(sums_bytes_, bytes(sums));
    work_bytes_ = std::max(work_bytes_, scratch);
    Form form{plan, is_dense ? std::nullopt : std::optional(Sweep::plan(reads)), Sweep::plan(writes)};
    return &forms_.emplace(std::pair(column, spans), std::move(form)).first->second;
  }

  const gmill_backend& backend_;
  gmill_backend_policy policy_;
  const kernels::Kernels& kernels_;
  std::unique_ptr<Step> own_;
  backend::Product product_;
  Sweep gather_, finish_;
  std::vector<int> before_slots_;
  int64_t columns_, block_columns_, flops_per_element_;
  std::vector<Layer> layers_;  // One for each block of columns.

  std::vector<Operand> operands_;
  std::vector<Axis> axes_;  // All but the channels'.
  Axis channel_;
  std::map<std::pair<int64_t, std::vector<Span>>, Form> forms_;
  std::vector<Tile> tiles_;  // None while the step is our own.
  int64_t patch_bytes_ = 0, sums_bytes_ = 0, work_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Step> make_step(const Op& op, StepSetup& setup, const BackendChoice& choice) {
  std::unique_ptr<Step> own = op.make_step(setup);
  const Conv* conv = op.as<Conv>();
  // Weights that change would have to be reordered on every call.
  const Weight* weights = choice.backend && (conv || op.as<MatMul>()) ? setup.weight(1) : nullptr;
  if (!weights || weights->type.dtype != DType::F32) return own;
  const Shape& shape = weights->type.shape;
  if (element_count(shape) == 0 || (!conv && element_count({shape.begin(), shape.end() - 2}) != 1)) return own;
  const Conv general = conv ? *conv : Conv{.epilogue = *op.epilogue()};
  const backend::Product product = product_of(general, *weights);
  if (!wants(choice, product, nullptr, setup.kernels())) return own;
  return std::make_unique<DelegatedStep>(general, product, std::move(own), setup, choice);
}

}  // namespace gmill

#include "runtime/backends/onednn/layer.hpp"

#include <algorithm>
#include <array>

#include "kernels/panels.hpp"

namespace gmill::onednn {
namespace {

using Desc = dnnl::memory::desc;
using Dims = dnnl::memory::dims;
constexpr auto f32 = dnnl::memory::data_type::f32;

Desc channels_last(int64_t batch, int64_t channels, const Dims& spatial) {
  using Tag = dnnl::memory::format_tag;
  Dims dims{batch, channels};
  dims.insert(dims.end(), spatial.begin(), spatial.end());
  return {dims, f32, std::array{Tag::nc, Tag::nwc, Tag::nhwc, Tag::ndhwc}[spatial.size()]};
}

// The matrices of the weights, each row-major, under oneDNN's axes: [inputs, outputs] for a matrix product, and
// otherwise [groups if there are several, outputs, inputs, windows].
Desc unpacked_layout(const backend::Product& product) {
  const int64_t columns = product.depthwise ? product.groups : product.outputs;
  if (product.windows == 0) return {{product.inputs, columns}, f32, Dims{columns, 1}};
  Dims dims{product.outputs, product.inputs}, strides{1, columns};
  int64_t stride = product.inputs * columns;
  for (int i = product.windows - 1; i >= 0; stride *= product.size[i--]) {
    dims.insert(dims.begin() + 2, product.size[i]);
    strides.insert(strides.begin() + 2, stride);
  }
  if (product.groups > 1) {
    dims.insert(dims.begin(), product.groups);
    strides.insert(strides.begin(), product.depthwise ? 1 : stride);
  }
  return {dims, f32, strides};
}

void unpack(const backend::Product& product, float* to) {
  const int64_t columns = product.depthwise ? product.groups : product.outputs;
  int64_t depth = product.inputs;
  for (int i = 0; i < product.windows; ++i) depth *= product.size[i];
  for (int64_t matrix = 0; matrix < (product.depthwise ? 1 : product.groups); ++matrix) {
    for (int64_t row = 0; row < depth; ++row) {
      const float* from = product.weights + matrix * product.matrix_size + row * product.panel_width;
      for (int64_t column = 0; column < columns; column += panel_width, from += product.panel_stride)
        to = std::copy_n(from, std::min(panel_width, columns - column), to);
    }
  }
}

}  // namespace

void Plan::run(const float* x_data, float* y_data, void* scratch_data) const {
  dnnl::stream stream(engine);
  primitive.execute(stream, {{DNNL_ARG_SRC, {x, engine, const_cast<float*>(x_data)}},
                             {DNNL_ARG_WEIGHTS, weights},
                             {DNNL_ARG_DST, {y, engine, y_data}},
                             {DNNL_ARG_SCRATCHPAD, {scratch, engine, scratch_data}}});
  stream.wait();
}

Layer::Layer(const backend::Product& product) : product_(product), unpacked_(unpacked_layout(product)) {}

const Plan& Layer::add_plan(const backend::Extent& extent) {
  const dnnl::primitive_desc chosen = describe(extent);
  return plans_.emplace_back(engine_, dnnl::primitive(chosen), weights_in(chosen.weights_desc()), chosen.src_desc(),
                             chosen.dst_desc(), chosen.scratchpad_desc());
}

dnnl::primitive_desc Layer::describe(const backend::Extent& extent) const {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  // An environment variable of oneDNN's could otherwise lower the precision.
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  const auto each = [&](const int64_t* values) { return Dims(values, values + product_.windows); };
  const Desc x = channels_last(extent.batch, product_.groups * product_.inputs, each(extent.input));
  const Desc y = channels_last(extent.batch, product_.groups * product_.outputs, each(extent.output));
  const Desc weights(unpacked_.get_dims(), f32, dnnl::memory::format_tag::any);
  if (product_.windows == 0) return dnnl::matmul::primitive_desc(engine_, x, weights, y, attributes);

  Dims gaps, after;
  for (int i = 0; i < product_.windows; ++i) {
    const int64_t last = (extent.output[i] - 1) * product_.stride[i] + (product_.size[i] - 1) * product_.dilation[i];
    gaps.push_back(product_.dilation[i] - 1);
    after.push_back(std::max<int64_t>(last + 1 - extent.before[i] - extent.input[i], 0));
  }
  return dnnl::convolution_forward::primitive_desc(engine_, dnnl::prop_kind::forward_inference,
                                                   dnnl::algorithm::convolution_direct, x, weights, y,
                                                   each(product_.stride), gaps, each(extent.before), after, attributes);
}

dnnl::memory Layer::weights_in(const Desc& layout) {
  const auto known = std::ranges::find(reordered_, layout, &dnnl::memory::get_desc);
  if (known != reordered_.end()) return *known;
  dnnl::memory plain(unpacked_, engine_), weights(layout, engine_);
  unpack(product_, static_cast<float*>(plain.get_data_handle()));
  dnnl::stream stream(engine_);
  dnnl::reorder(plain, weights).execute(stream, plain, weights);
  stream.wait();
  return reordered_.emplace_back(weights);
}

}  // namespace gmill::onednn

// A product as oneDNN's primitives, with its weights in the layouts that they ask for.
#pragma once

#include <list>
#include <oneapi/dnnl/dnnl.hpp>

#include "runtime/backends/interface.hpp"

namespace gmill::onednn {

struct Plan {
  dnnl::engine engine;
  dnnl::primitive primitive;
  dnnl::memory weights;
  dnnl::memory::desc x, y, scratch;

  void run(const float* x_data, float* y_data, void* scratch_data) const;
};

class Layer {
 public:
  explicit Layer(const backend::Product& product);

  const Plan& add_plan(const backend::Extent& extent);
  void drop_plans() { plans_.clear(); }

 private:
  dnnl::primitive_desc describe(const backend::Extent& extent) const;
  dnnl::memory weights_in(const dnnl::memory::desc& layout);

  backend::Product product_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::memory::desc unpacked_;
  std::vector<dnnl::memory> reordered_;
  std::list<Plan> plans_;
};

}  // namespace gmill::onednn

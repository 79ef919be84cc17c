#include "compiler/onnx/operators.hpp"

namespace gmill::onnx {

std::string full_type(const Node& node) { return node.domain.empty() ? node.type : cat(node.domain, ".", node.type); }

const Operator* find_operator(const Node& node) {
  const std::string name = full_type(node);
  for (const Operators family : {
           elementwise_operators(),
           shape_operators(),
           generator_operators(),
           attention_operators(),
           control_operators(),
           fused_attention_operators(),
           indexing_operators(),
           packing_operators(),
           search_operators(),
           norm_operators(),
           product_operators(),
           quantized_operators(),
           recurrent_operators(),
           reduction_operators(),
           sampling_operators(),
           sequence_operators(),
           window_operators(),
       }) {
    for (const Operator& op : family) {
      if (op.name() == name) return &op;
    }
  }
  return nullptr;
}

}  // namespace gmill::onnx

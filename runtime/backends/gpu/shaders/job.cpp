// Which operators have shaders, and which those are.
#include <algorithm>

#include "runtime/backends/gpu/shaders/shaders.hpp"
#include "runtime/ops/attention.hpp"
#include "runtime/ops/coded.hpp"
#include "runtime/ops/conv.hpp"
#include "runtime/ops/cumulative.hpp"
#include "runtime/ops/dims.hpp"
#include "runtime/ops/gather.hpp"
#include "runtime/ops/integer.hpp"
#include "runtime/ops/lines.hpp"
#include "runtime/ops/map.hpp"
#include "runtime/ops/matmul.hpp"
#include "runtime/ops/pool.hpp"
#include "runtime/ops/recurrent.hpp"
#include "runtime/ops/scatter.hpp"
#include "runtime/ops/search.hpp"

namespace gmill::gpu {
namespace {

using Sources = std::vector<Source>;
using Write = Sources (*)(const Job&);

template <auto write>
Sources single(const Job& job) {
  return {write(job)};
}

Sources write_plain_conv(const Job& job) {
  const Conv& conv = *job.op.as<Conv>();
  return {conv.depthwise ? write_windows(job, conv.windows, {}) : write_conv(job, conv.windows, job[1].shape[0])};
}

constexpr std::pair<std::string_view, Write> writers[] = {
    {Map::name, [](const Job& job) { return Sources{write_map(job, job.op.as<Map>()->program)}; }},
    {Pack::name, single<write_pack>},
    {Iota::name, single<write_iota>},
    {Dims::name, single<write_dims>},
    {Gather::name, single<write_gather>},
    {GatherElements::name, single<write_gather_elements>},
    {Resample::name, single<write_resample>},
    {Scatter::name, write_scatter},
    {Reduce::name, single<write_reduce>},
    {Softmax::name, single<write_softmax>},
    {Norm::name, single<write_norm>},
    {Cumulative::name, single<write_cumulative>},
    {TopK::name, single<write_best>},
    {MatMul::name, single<write_matmul>},
    {CodedMatMul::name, single<write_matmul>},
    {IntegerMatMul::name, single<write_integer_matmul>},
    {IntegerConv::name, single<write_integer_conv>},
    {Conv::name, write_plain_conv},
    {CodedConv::name,
     [](const Job& job) {
       return Sources{write_conv(job, job.op.as<CodedConv>()->windows, job.op.as<CodedConv>()->groups)};
     }},
    {Pool::name,
     [](const Job& job) {
       return Sources{write_windows(job, job.op.as<Pool>()->windows, job.op.as<Pool>()->reduction)};
     }},
    {Attention::name, single<write_attention>},
    {Recurrent::name, write_recurrent},
};

Write writer_of(const Op& op) {
  const auto* found = std::ranges::find(writers, op.name(), &std::pair<std::string_view, Write>::first);
  return found == std::end(writers) ? nullptr : found->second;
}

const char* lacks_type(DType type, const Traits& traits) {
  if (type == DType::F64) return "shaders have no float64";
  return size_of(type) == 8 && !traits.has_int64 ? "the device has no 64-bit integers" : nullptr;
}

}  // namespace

const char* lacks_shader(const Op& op, Types operands, const Traits& traits) {
  if (!writer_of(op)) return "there is no shader for it";
  for (const TensorType& operand : operands) {
    if (const char* reason = lacks_type(operand.dtype, traits)) return reason;
  }
  if (const Program* program = op.as<Map>() ? &op.as<Map>()->program : op.epilogue()) {
    for (const Instruction& instruction : *program)
      if (const char* reason = lacks_type(instruction.type, traits)) return reason;
  }
  // Recurrent reads two of its results. It reports faults, as does any shader whose loops may be cut.
  if (operands.size() + (op.as<Recurrent>() ? 3 : traits.may_cut_loops ? 1 : 0) > traits.bindings)
    return "it has more operands than the device can bind";
  if (op.as<Recurrent>() && operands[1].shape[0].constant().value_or(INT64_MAX) > most_recurrent_units)
    return "its state does not fit in a workgroup's memory";
  if (op.as<TopK>() && op.as<TopK>()->count != 1) return "the shader finds only the one best element";
  if (op.as<Dims>() && op.as<Dims>()->elements.size() > 64) return "it has too many sizes";
  if (op.as<Scatter>() && operands[2].shape[0].typical() > 1024 && operands[2].shape[1].typical() < 64)
    return "it applies many short rows in order";
  return nullptr;
}

std::vector<Source> write_shaders(const Job& job) { return writer_of(job.op)(job); }

}  // namespace gmill::gpu

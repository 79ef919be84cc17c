// Whatever a graph file can hold, some stored file holds. So none of it can be renamed, renumbered or laid out anew.
#include <catch2/catch_test_macros.hpp>
#include <set>

#include "graph_generated.h"
#include "kernels/panels.hpp"
#include "runtime/file/header.hpp"
#include "runtime/file/reader.hpp"
#include "runtime/ir/stream_form.hpp"
#include "runtime/ops/coded.hpp"
#include "runtime/ops/integer.hpp"
#include "runtime/ops/lines.hpp"
#include "runtime/ops/map.hpp"
#include "runtime/ops/recurrent.hpp"
#include "runtime/ops/registry.hpp"
#include "tests/stored/folder.hpp"

namespace gmill::test {
namespace {

class Census {
 public:
  Census() {
    for (const auto& path : graph_files(stored_folder)) {
      const SharedBytes file = map_file(path.string());
      const Module module = read_module(file, true);
      for (const Function& function : module.functions) count(function);
      for (const file::Function* function : *file::GetGraph(&file.bytes[sizeof(FileHeader)])->functions()) {
        for (const file::Dim* dim : *function->dims()) note("size operation", dim->op());
        for (const file::Body* body : *function->bodies()) {
          for (const file::Requirement* requirement : *body->requirements()) note("relation", requirement->relation());
        }
      }
    }
  }

  void need(const std::string& feature) const {
    INFO("No stored file has this: " << feature << ". Add a case to tests/stored/cases.py.");
    CHECK(used_.contains(feature));
  }

  template <class Enum>
  void need_each(const char* kind) const {
    for (int value = 0; value < static_cast<int>(Enum::Count); ++value) need(cat(kind, " ", value));
  }

 private:
  void note(const char* kind, auto value) { used_.insert(cat(kind, " ", static_cast<int>(value))); }

  void count(const Function& function) {
    for (const Input& input : function.inputs) note("type of input", function.type(input.value).dtype);
    for (const Value& value : function.values) {
      if (value.weight) count(value.type);
    }
    for (const Node& node : function.nodes) count(node.op);
    if (function.stream) count(function.stream->step);
  }

  void count(const TensorType& weight) {
    note("type of weight", weight.dtype);
    note("storage", weight.storage);
    if (weight.storage != Storage::Panels) return;
    const int64_t depth = weight.shape.end()[-2].value();
    const Panels panels(depth, weight.shape.back().value());
    note("panels of width", panels.width);
    if (panels.size > panels.stride) note("rows between panels", panels.stride / panel_width - depth);
  }

  void count(const Op& op) {
    used_.emplace(op.name());
    const std::vector<Attribute> defaults = make_op(op.name(), {}).attributes();
    for (const Attribute& attribute : op.attributes()) {
      if (std::ranges::count(defaults, attribute) == 0) used_.insert(cat(op.name(), " with ", attribute.name));
    }
    for (const Body& body : bodies_of(op)) count(*body);
    if (const auto* map = op.as<Map>()) {
      for (const Instruction& instruction : map->program) note("opcode", instruction.opcode);
    }
    if (const auto* reduce = op.as<Reduce>()) note("reduction", reduce->reduction);
    if (const auto* recurrent = op.as<Recurrent>()) note("cell", recurrent->cell);
    if (const auto* coded = op.as<CodedMatMul>()) {
      note("code", coded->coding.code);
      note("lines before codes", coded->coding.header_lines());
    }
    if (const auto* conv = op.as<IntegerConv>(); conv && !conv->depthwise && conv->groups == 1) {
      note("integer taps in runs", conv->taps_in_run() > 1);
    }
  }

  std::set<std::string> used_;
};

}  // namespace

TEST_CASE("The stored files use every operator, attribute, enumerator and layout") {
  const Census census;
  for (const std::string_view name : operator_names()) {
    census.need(std::string(name));
    for (const Attribute& attribute : make_op(name, {}).attributes()) census.need(cat(name, " with ", attribute.name));
  }
  census.need_each<Opcode>("opcode");
  census.need_each<DType>("type of input");
  census.need_each<DType>("type of weight");
  census.need_each<Storage>("storage");
  census.need_each<Code>("code");
  census.need_each<Reduction>("reduction");
  census.need_each<Cell>("cell");
  census.need_each<DimOp>("size operation");
  census.need_each<Relation>("relation");
  for (int columns = 1; columns <= panel_width; ++columns)
    census.need(cat("panels of width ", Panels(1, columns).width));
  for (const int count : {0, 1}) {
    census.need(cat("rows between panels ", count));
    census.need(cat("lines before codes ", count + 1));
    census.need(cat("integer taps in runs ", count));
  }
}

}  // namespace gmill::test

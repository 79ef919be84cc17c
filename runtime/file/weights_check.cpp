#include "runtime/file/weights_check.hpp"

#include <algorithm>

#include "runtime/file/header.hpp"
#include "runtime/ops/gather.hpp"
#include "runtime/pages.hpp"

namespace gmill {
namespace {

using Bytes = std::span<const std::byte>;

std::vector<Bytes> embeddings(const Module& module) {
  std::vector<Bytes> tables;
  for (const Function& function : module.functions) {
    for (const Node& node : function.nodes) {
      const Weight* table = node.op.as<Gather>() ? function.values[node.inputs[0]].weight.get() : nullptr;
      if (table && std::ssize(table->bytes) > huge_page) tables.push_back(table->bytes);
    }
  }
  return tables;
}

}  // namespace

std::uint64_t checksum_of_weights(const SharedBytes& weights, const Module& module) {
  const std::vector<Bytes> tables = weights.is_mapped ? embeddings(module) : std::vector<Bytes>();
  std::vector<Bytes> pieces;
  for (Bytes rest = weights.bytes; !rest.empty(); rest = rest.subspan(pieces.back().size())) {
    const size_t to_boundary = huge_page - reinterpret_cast<std::uintptr_t>(rest.data()) % huge_page;
    pieces.push_back(rest.first(std::min(rest.size(), to_boundary)));
  }
  return checksum(pieces, [&](Bytes piece) {
    const auto holds_it = [&](Bytes table) { return table.data() <= piece.data() && &piece.back() <= &table.back(); };
    if (std::ranges::any_of(tables, holds_it)) release_mapped_pages(piece);
  });
}

}  // namespace gmill

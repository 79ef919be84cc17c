// Which values are constants, and computing those that a graph file stores in a compact form.
#pragma once

#include <unordered_map>

#include "runtime/ir/function.hpp"

namespace gmill {

// `constant` says which of the earlier values are.
bool is_constant_node(const Node& node, const std::vector<bool>& constant);
// By value: whether it depends on neither inputs nor symbols.
std::vector<bool> constant_values(const Function& function);
// By value: whether it is a constant that an Unpack makes, or helps to make.
std::vector<bool> unpacked_values(const Function& function);

// The weights that a graph makes when it opens, by checksum. Its functions share those that are equal.
using ExpandedWeights = std::unordered_multimap<std::uint64_t, std::shared_ptr<const Weight>>;

// Replaces the unpacked values that calls would compute by weights, in the function and its bodies.
void expand_constants(Function& function, ExpandedWeights& weights);

}  // namespace gmill

// Which operations of a block depend on which.
#pragma once

#include <set>

#include "compiler/import/ports.hpp"
#include "proto/coreml_program.pb.h"

namespace gmill::coreml::ops {

// What messages and profiles call it.
std::string name_of(const mil::Operation& operation);
Names outputs_of(const mil::Block& block);

// The names that it reads or gives as results, once for each time.
std::multiset<std::string> mentions(const mil::Operation& operation);
std::multiset<std::string> mentions(const mil::Block& block);

// Those that the outputs or the states depend on, in order.
std::vector<const mil::Operation*> needed_operations(const mil::Block& block, const Names& outputs);

}  // namespace gmill::coreml::ops

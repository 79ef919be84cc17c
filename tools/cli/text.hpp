// Figures and tables for people to read.
#pragma once

#include "tools/common/runner.hpp"

namespace gmill::tools {

std::string fixed_text(double number, int decimals);

// Three digits, then the unit with its SI prefix, as in "12.3 ms" or "4.50 MB". Zero is a dash.
std::string quantity_text(double quantity, const char* unit);

// As in "1 thread, avx2".
std::string machine_text(const Runner& runner);

// The model's nodes that a step computes, shortened to fit on a line.
std::string sources_text(const Step& step);

using Row = std::vector<std::string>;

// `alignment` has an 'l' or an 'r' for each column.
void print_table(const std::vector<Row>& rows, std::string_view alignment);

}  // namespace gmill::tools

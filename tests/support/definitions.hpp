// What operators compute, written straight from their mathematics in double precision.
#pragma once

#include "runtime/ir/op.hpp"
#include "tests/support/array.hpp"

namespace gmill::test {

// For any opcode that takes floats, but Cast.
double define_opcode(Opcode opcode, double a, double b = 0, double c = 0);
Array define_map(const Program& program, const std::vector<Array>& inputs, const Index& shape);
Array define_matmul(const Array& a, const Array& b);
// The weights are as Conv takes them.
Array define_conv(const Array& x, const Array& weights, const std::vector<Window>& windows, bool depthwise);
Array define_pool(const Array& x, Reduction reduction, const std::vector<Window>& windows);
double define_reduction(Reduction reduction, const std::vector<double>& line);
std::vector<double> define_softmax(std::vector<double> line);

}  // namespace gmill::test

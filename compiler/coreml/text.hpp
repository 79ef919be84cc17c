// The text form of an ML Program, which Apple's compiler writes as model.mil.
#pragma once

#include <string>
#include <string_view>

#include "proto/coreml_model.pb.h"
#include "proto/coreml_program.pb.h"

namespace gmill::coreml {

// Fills `program`, and describes the inputs whose shapes are flexible. Errors give `path`, the line and the column.
void parse_program(std::string_view text, const std::string& path, mil::Program& program, wire::Description& shapes);

}  // namespace gmill::coreml

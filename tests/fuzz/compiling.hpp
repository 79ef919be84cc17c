// Compiles a model as hosts do, and uses its graph.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "graphmill/compile.h"

namespace gmill::fuzz {

using Compile = std::function<gmill_status(const gmill_compile_options*, gmill_graph**)>;

// The options come from field 15 of `input`, which no model format uses, if that is its last.
int compile_and_exercise(std::string_view input, const Compile& compile);

// `input` is a message, whose fields are the files of a folder. `paths` has the path for each field's number.
int compile_folder(std::string_view input, const std::map<uint32_t, std::string>& paths);

}  // namespace gmill::fuzz

// Gives a function the form in which streams run it.
#pragma once

#include "compiler/import/source.hpp"

namespace gmill {

// Null unless the options ask for one, or the function has in-out arguments. Its step is optimised.
std::shared_ptr<const StreamForm> stream_form(const Source& source, const CompileOptions& options);

}  // namespace gmill

// Graphmill for C++20: graphs, contexts, streams, the compiler and the builder, with handles that free themselves and
// failures that throw graphmill::Error.
//
// It is all inline, so a program links libgraphmill-compile only if it compiles or builds. The C headers say what each
// call does. A call that is real-time safe there is so here, unless it returns a vector.
#pragma once

#include "graphmill/cpp/builder.hpp"
#include "graphmill/cpp/compile.hpp"
#include "graphmill/cpp/runtime.hpp"
#include "graphmill/cpp/stream.hpp"

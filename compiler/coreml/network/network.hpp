// Core ML's older kind of model, the NeuralNetwork.
#pragma once

#include "compiler/coreml/interface.hpp"
#include "proto/coreml_network.pb.h"

namespace gmill::coreml {

// `options` tell which inputs of a rank-5 network are given all five axes.
ModelFunction network_function(const std::shared_ptr<const nn::Network>& network, const Description& description,
                               bool is_classifier, const CompileOptions& options);

}  // namespace gmill::coreml

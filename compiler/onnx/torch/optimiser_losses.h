#ifndef TRIBUTARY_COMPILER_ONNX_TORCH_OPTIMISER_LOSSES_H_
#define TRIBUTARY_COMPILER_ONNX_TORCH_OPTIMISER_LOSSES_H_

#include <optional>
#include <set>
#include <string>

#include "compiler/onnx/torch/signature.h"

namespace tributary::models::torch {

// The exporter's optimiser preserves only a model's outputs in evaluation mode. It folds and merges
// weights, and drops calls such as `detach` that differ from a copy only in training.
//
// Describes the first such change that the graph shows or may hide. Returns nothing if the graph
// was not optimised, or if each call still has its nodes and reads its own weights. `statistics`
// names the buffers that training changes.
std::optional<std::string> FindOptimiserLoss(const onnx::GraphProto& graph,
                                             const Signature& signature,
                                             const std::set<std::string>& statistics);

}  // namespace tributary::models::torch

#endif  // TRIBUTARY_COMPILER_ONNX_TORCH_OPTIMISER_LOSSES_H_

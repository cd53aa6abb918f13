#ifndef TRIBUTARY_COMPILER_ONNX_TORCH_AMENDMENTS_H_
#define TRIBUTARY_COMPILER_ONNX_TORCH_AMENDMENTS_H_

#include "compiler/onnx/node.h"

namespace tributary::models::torch {

// What the calls behind the nodes of `graph` do and ONNX cannot say: they stop or change a
// gradient, or belong to a dropout, which evaluation switches off.
Amendments Amend(const onnx::GraphProto& graph);

// Whether the graph has a dropout that was on when it was exported.
bool HasDropout(const onnx::GraphProto& graph);

// Whether the node comes from a call through which PyTorch passes no gradient.
bool StopsGradient(const onnx::NodeProto& node);

}  // namespace tributary::models::torch

#endif  // TRIBUTARY_COMPILER_ONNX_TORCH_AMENDMENTS_H_

#ifndef TRIBUTARY_COMPILER_ONNX_TORCH_AMENDMENTS_H_
#define TRIBUTARY_COMPILER_ONNX_TORCH_AMENDMENTS_H_

#include "compiler/onnx/node.h"

namespace tributary::models::torch {

// These find the behaviour of the PyTorch calls behind `graph` that ONNX cannot express. The first
// are the calls that stop or change a gradient. The second are parts of a dropout, which evaluation
// must switch off.
Amendments Gradients(const onnx::GraphProto& graph);
Amendments Dropouts(const onnx::GraphProto& graph);

// Whether the graph has a dropout that was on when it was exported.
bool HasDropout(const onnx::GraphProto& graph);

// Whether the node comes from a call through which PyTorch passes no gradient.
bool StopsGradient(const onnx::NodeProto& node);

}  // namespace tributary::models::torch

#endif  // TRIBUTARY_COMPILER_ONNX_TORCH_AMENDMENTS_H_

#ifndef TRIBUTARY_COMPILER_ONNX_GRAPH_H_
#define TRIBUTARY_COMPILER_ONNX_GRAPH_H_

#include <map>
#include <string>
#include <vector>

#include "compiler/onnx/node.h"

namespace tributary::models {

using Bindings = std::map<std::string, Operand>;

// Throws one Error that lists every op that has no converter. If all have one, throws on the first
// malformed node.
void CheckOps(const onnx::GraphProto& graph, int opset);

// Calls `visit` on each node, also inside branches.
void ForEachNode(const onnx::GraphProto& graph,
                 const std::function<void(const onnx::NodeProto&)>& visit);

// Evaluates a graph that has passed CheckOps, and returns its outputs. `bindings` holds its inputs
// and initialisers.
Tensors Evaluate(const onnx::GraphProto& graph, int opset, Bindings bindings,
                 Application& application);

}  // namespace tributary::models

#endif  // TRIBUTARY_COMPILER_ONNX_GRAPH_H_

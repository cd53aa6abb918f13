#ifndef TRIBUTARY_COMPILER_ONNX_SHAPE_ARITHMETIC_H_
#define TRIBUTARY_COMPILER_ONNX_SHAPE_ARITHMETIC_H_

#include <optional>
#include <vector>

#include "compiler/onnx/node.h"

namespace tributary::models {

// Computes the result of a Shape or a Size node.
Operand Measure(const Node& node);

// Exporters write a dynamic batch size as Shape, Gather, Concat and Reshape. If shapes were plain
// arrays, one unknown size would make all of their sizes unknown. So this function follows each
// element separately through those ops. It returns nothing if `node` is not one of them.
std::optional<std::vector<Operand>> FollowSizes(const Node& node, const Converter& convert);

}  // namespace tributary::models

#endif  // TRIBUTARY_COMPILER_ONNX_SHAPE_ARITHMETIC_H_

#ifndef TRIBUTARY_COMPILER_ONNX_SHAPE_ARITHMETIC_H_
#define TRIBUTARY_COMPILER_ONNX_SHAPE_ARITHMETIC_H_

#include <optional>
#include <vector>

#include "compiler/onnx/node.h"

namespace tributary::models {

// The result of a Shape or a Size.
Operand Measure(const Node& node);

// A dynamic batch arrives as Shape, Gather, Concat, Reshape. As arrays, one unknown size would make
// all of them unknown, so this follows each element through the ops that exporters apply to shapes.
// Nothing if `node` is not one of those.
std::optional<std::vector<Operand>> FollowSizes(const Node& node, const Converter& convert);

}  // namespace tributary::models

#endif  // TRIBUTARY_COMPILER_ONNX_SHAPE_ARITHMETIC_H_

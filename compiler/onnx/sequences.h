#ifndef TRIBUTARY_COMPILER_ONNX_SEQUENCES_H_
#define TRIBUTARY_COMPILER_ONNX_SEQUENCES_H_

#include <map>
#include <string>

#include "compiler/onnx/node.h"

namespace tributary::models {

// The ops that cut a tensor into a sequence and read its parts, which is how PyTorch exports
// `split`, `chunk` and `unbind`. Each gives its one output.
const std::map<std::string, Operand (*)(const Node&)>& SequenceOps();

}  // namespace tributary::models

#endif  // TRIBUTARY_COMPILER_ONNX_SEQUENCES_H_

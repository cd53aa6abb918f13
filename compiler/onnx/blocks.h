#ifndef TRIBUTARY_COMPILER_ONNX_BLOCKS_H_
#define TRIBUTARY_COMPILER_ONNX_BLOCKS_H_

#include <vector>

#include "onnx/onnx_pb.h"

namespace tributary::models {

// The nodes from `begin` up to `end` of a graph.
struct Block {
  int begin;
  int end;
};

// Returns the parts of a graph that make good checkpoints, in order. They are the numbered modules
// of a PyTorch model, such as `layers.3`. A graph without any is cut into equal parts. No block
// makes a sequence that a later node reads.
std::vector<Block> BlocksOf(const onnx::GraphProto& graph);

}  // namespace tributary::models

#endif  // TRIBUTARY_COMPILER_ONNX_BLOCKS_H_

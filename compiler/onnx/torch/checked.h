#ifndef TRIBUTARY_COMPILER_ONNX_TORCH_CHECKED_H_
#define TRIBUTARY_COMPILER_ONNX_TORCH_CHECKED_H_

#include "compiler/onnx/model.h"
#include "onnx/onnx_pb.h"

// A file that tb.from_torch has written, after it compared the model with its module. Such a file
// states what must be inferred for any other. Its graph is for evaluation. If training differs, the
// algorithm of its `training_info` is the graph for that, whose last outputs are the new buffers.
namespace tributary::models::torch {

bool IsChecked(const onnx::ModelProto& model);

// Requires an initialiser of a checked file.
// Whether the module had Transformers' gradient checkpointing on.
bool AsksForCheckpoints(const onnx::ModelProto& model);
Model::Initializer::Role StatedRole(const onnx::TensorProto& initializer);

// An axis of a sequence has a name such as `length` or `length_2<=512`. The graph holds only if
// axes of one name are equally long, and within that limit. `inputs` have their declared ranks.
void CheckLengths(ir::Builder& builder, const Tensors& inputs,
                  const std::vector<const onnx::ValueInfoProto*>& declared);

}  // namespace tributary::models::torch

#endif  // TRIBUTARY_COMPILER_ONNX_TORCH_CHECKED_H_

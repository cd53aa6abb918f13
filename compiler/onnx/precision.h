#ifndef TRIBUTARY_COMPILER_ONNX_PRECISION_H_
#define TRIBUTARY_COMPILER_ONNX_PRECISION_H_

#include <optional>
#include <vector>

#include "compiler/onnx/model.h"
#include "onnx/onnx_pb.h"

// A model that keeps its frozen weights in 16 bits.
namespace tributary::models {

// Returns the precision that the file states, or float32.
DType StatedPrecision(const onnx::ModelProto& model);

// States `precision` in the model. If that has 16 bits, it also rounds each frozen float32 weight
// of two or more axes to it, and has the graphs read that weight through a Cast. Their other nodes
// keep their addresses.
void SetPrecision(DType precision, onnx::ModelProto& model,
                  std::vector<Model::Initializer>& initializers);

}  // namespace tributary::models

#endif  // TRIBUTARY_COMPILER_ONNX_PRECISION_H_

#include "compiler/onnx/torch/checked.h"

#include "base/error.h"
#include "compiler/onnx/torch/call.h"

namespace tributary::models::torch {

bool IsChecked(const onnx::ModelProto& model) {
  const std::string_view version = Metadata(model.metadata_props(), "tributary.checked");
  if (version.empty() || version == "1") return !version.empty();
  throw Error("onnx", "a later release of Tributary has written this file");
}

Model::Initializer::Role StatedRole(const onnx::TensorProto& initializer) {
  using enum Model::Initializer::Role;
  const std::string_view role = Metadata(initializer.metadata_props(), "tributary.role");
  if (role == "weight") return kWeight;
  if (role == "statistic") return kStatistic;
  return role == "frozen" ? kFrozen : kConstant;
}

}  // namespace tributary::models::torch

#ifndef TRIBUTARY_COMPILER_ONNX_TORCH_MODULE_H_
#define TRIBUTARY_COMPILER_ONNX_TORCH_MODULE_H_

#include <optional>
#include <set>
#include <string>

#include "compiler/onnx/model.h"
#include "compiler/onnx/torch/signature.h"

namespace tributary::models::torch {

// How the module that a file was exported from trains.
class Module {
 public:
  // Empty if the file does not say. It gives each BatchNormalization node of `graph` its buffers by
  // their own names. The graph must outlive the result.
  static std::optional<Module> Of(onnx::GraphProto& graph);

  // Only parameters are weights. The buffers of a BatchNorm that was training are statistics.
  Model::Initializer::Role RoleOf(const std::string& initializer) const;

  // Why training the file would differ from training the module, if it would. `trained` names the
  // parameters that are not frozen.
  std::optional<Model::Obstacle> FindObstacle(const std::set<std::string>& trained) const;
  // The same, for what only `model.train` would get wrong.
  std::optional<Model::Obstacle> FindObstacleToTrainingMode() const;

 private:
  Module(const onnx::GraphProto& graph, Signature signature);

  const onnx::GraphProto& graph_;
  Signature signature_;
  // Whether anything in the file shows that the module was in `train()`.
  bool was_training_;
  std::set<std::string> statistics_;
};

// The obstacle for a file of PyTorch's that has no Module. Empty for a file from elsewhere.
std::optional<Model::Obstacle> FindMissingMetadata(const onnx::ModelProto& model);

}  // namespace tributary::models::torch

#endif  // TRIBUTARY_COMPILER_ONNX_TORCH_MODULE_H_

#ifndef TRIBUTARY_COMPILER_ONNX_TORCH_MODULE_H_
#define TRIBUTARY_COMPILER_ONNX_TORCH_MODULE_H_

#include <optional>
#include <set>
#include <string>

#include "compiler/onnx/model.h"
#include "compiler/onnx/torch/signature.h"

namespace tributary::models::torch {

// Makes each BatchNormalization node read its buffers by their own names. A second call of the
// layer reads them through Identity nodes, which stand for the first call's update.
void NameStatistics(onnx::GraphProto& graph);

// Describes how the PyTorch module behind an exported file behaves in training.
class Module {
 public:
  // Returns nothing if the file lacks the metadata. Otherwise it calls NameStatistics. The graph
  // must outlive the result.
  static std::optional<Module> Of(onnx::GraphProto& graph);

  // Only parameters are weights. The buffers of a BatchNorm that was training are statistics.
  Model::Initializer::Role RoleOf(const std::string& initializer) const;

  // Returns a reason why training the file would differ from training the module, if there is one.
  // `trained` names the parameters that are not frozen.
  std::optional<Model::Obstacle> FindObstacle(const std::set<std::string>& trained) const;
  // Like FindObstacle, for the differences that affect only `model.train`.
  std::optional<Model::Obstacle> FindObstacleToTrainingMode() const;

 private:
  Module(const onnx::GraphProto& graph, Signature signature);

  const onnx::GraphProto& graph_;
  Signature signature_;
  // Whether anything in the file shows that the module was in `train()`.
  bool was_training_;
  std::set<std::string> statistics_;
};

// Returns the obstacle for a PyTorch export that has no Module, or nothing for any other file.
std::optional<Model::Obstacle> FindMissingMetadata(const onnx::ModelProto& model);

}  // namespace tributary::models::torch

#endif  // TRIBUTARY_COMPILER_ONNX_TORCH_MODULE_H_

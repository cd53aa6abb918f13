#include "compiler/onnx/torch/module.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "compiler/onnx/graph.h"
#include "compiler/onnx/torch/amendments.h"
#include "compiler/onnx/torch/call.h"
#include "compiler/onnx/torch/optimiser_losses.h"

namespace tributary::models::torch {
namespace {

using Obstacle = Model::Obstacle;
using Role = Model::Initializer::Role;

// The mean's index among BatchNormalization's inputs. The variance is next.
constexpr int kMean = 3;

// The gradient of some calls is not in the file. Their stack traces give them away: the exporter
// runs a block under no_grad or autocast as code of its own, and goes into the `forward` of an
// autograd.Function.
std::optional<Obstacle> UnknownGradient(const onnx::NodeProto& node) {
  const std::vector<Frame> frames = Frames(node);
  if (frames.size() == 1 && frames[0].file.starts_with("<eval_with_key>") &&
      absl::StrContains(frames[0].text, "torch.ops.")) {
    return Obstacle{
        absl::StrCat(Origin(node), " ran under torch.no_grad or torch.autocast, and the file does ",
                     "not say which"),
        "export it without that block, with .detach() on what no_grad computed, or name the "
        "weights "
        "before it in frozen="};
  }
  // Each module on the way has one frame, and one more for each `forward` that it calls by name.
  const std::string_view scopes = Metadata(node.metadata_props(), "namespace");
  int64_t others = std::ssize(frames) - std::ranges::count(scopes, '/');
  for (size_t i = 1; i < frames.size(); ++i)
    others -= absl::StrContains(frames[i - 1].text, ".forward(");
  if (frames.size() < 2 || others <= 0) return std::nullopt;
  return Obstacle{
      absl::StrCat(Origin(node), " is part of an autograd.Function, whose backward the file lacks"),
      "write it with ordinary ops and .detach(), as in x + (x.round() - x).detach()"};
}

bool PassesGradient(const onnx::NodeProto& node) {
  static const std::set<std::string> without = {
      "ArgMax", "ArgMin", "Equal",       "Greater",          "GreaterOrEqual",    "IsInf",
      "IsNaN",  "Less",   "LessOrEqual", "RandomNormalLike", "RandomUniformLike", "Shape",
      "Size"};
  return !without.contains(node.op_type()) && !StopsGradient(node);
}

// A call with an unknown gradient matters only on a path from a trained weight to an output.
std::optional<Obstacle> FindUnknownGradient(const onnx::GraphProto& graph,
                                            const std::set<std::string>& trained) {
  // Each value that varies with a trained weight, and the first such call on the way, or null.
  std::map<std::string, const onnx::NodeProto*> varying;
  for (const std::string& name : trained) varying[name] = nullptr;
  ForEachNode(graph, [&](const onnx::NodeProto& node) {
    if (!PassesGradient(node)) return;
    bool varies = false;
    const onnx::NodeProto* first = nullptr;
    // CastLike reads only the dtype of its second input.
    for (int i = 0; i < (node.op_type() == "CastLike" ? 1 : node.input_size()); ++i) {
      const auto found = varying.find(node.input(i));
      varies |= found != varying.end();
      if (found != varying.end() && first == nullptr) first = found->second;
    }
    if (!varies) return;
    if (first == nullptr && UnknownGradient(node)) first = &node;
    for (const std::string& output : node.output()) varying[output] = first;
  });
  for (const onnx::ValueInfoProto& output : graph.output()) {
    if (const onnx::NodeProto* const first = varying[output.name()]) return UnknownGradient(*first);
  }
  return std::nullopt;
}

// The first node of `graph` whose call satisfies `matches`, or null.
template <typename Predicate>
const onnx::NodeProto* FindCall(const onnx::GraphProto& graph, const Predicate& matches) {
  const onnx::NodeProto* found = nullptr;
  ForEachNode(graph, [&](const onnx::NodeProto& node) {
    const std::optional<Call> call = found == nullptr ? Call::Of(node) : std::nullopt;
    if (call && matches(*call, node)) found = &node;
  });
  return found;
}

}  // namespace

void NameStatistics(onnx::GraphProto& graph) {
  std::map<std::string, std::string> originals;
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    const auto original = [&](int input) {
      const auto found = originals.find(node.input(input));
      return found == originals.end() ? node.input(input) : found->second;
    };
    if (node.op_type() == "Identity") originals[node.output(0)] = original(0);
    if (node.op_type() != "BatchNormalization") continue;
    for (const int input : {kMean, kMean + 1}) node.set_input(input, original(input));
  }
}

std::optional<Module> Module::Of(onnx::GraphProto& graph) {
  std::optional<Signature> signature = Signature::Of(graph);
  if (!signature || !FindCall(graph, [](const Call&, const onnx::NodeProto&) { return true; }))
    return std::nullopt;
  NameStatistics(graph);
  return Module(graph, *std::move(signature));
}

// A module that was exported in `eval()` as a whole leaves that mode with `model.train`, as it
// would with its own `train()`. In one that was training, a layer in `eval()` was left so on
// purpose.
Module::Module(const onnx::GraphProto& graph, Signature signature)
    : graph_(graph),
      signature_(std::move(signature)),
      was_training_(!signature_.mutated.empty() || HasDropout(graph)) {
  ForEachNode(graph, [this](const onnx::NodeProto& node) {
    if (node.op_type() != "BatchNormalization") return;
    for (const int input : {kMean, kMean + 1}) {
      const std::string& name = node.input(input);
      if ((was_training_ ? signature_.mutated : signature_.constants).contains(name))
        statistics_.insert(name);
    }
  });
}

Role Module::RoleOf(const std::string& initializer) const {
  if (statistics_.contains(initializer)) return Role::kStatistic;
  return signature_.parameters.contains(initializer) ? Role::kWeight : Role::kConstant;
}

std::optional<Obstacle> Module::FindObstacle(const std::set<std::string>& trained) const {
  if (const std::optional<std::string> loss = FindOptimiserLoss(graph_, signature_, statistics_))
    return Obstacle{"the exporter's optimiser has " + *loss, "export it with optimize=False"};
  const std::string in_evaluation =
      "export the model with that layer in eval(), which keeps its buffers as they are";
  for (const onnx::TensorProto& stored : graph_.initializer()) {
    if (!signature_.mutated.contains(stored.name()) || statistics_.contains(stored.name()))
      continue;
    return Obstacle{absl::StrCat("its module changes '", stored.name(),
                                 "' in each step, and the file does not"),
                    in_evaluation};
  }
  const onnx::NodeProto* const instance_norm =
      FindCall(graph_, [](const Call& call, const onnx::NodeProto&) {
        return call.Is("aten.instance_norm") && call.Argument(3, "None") != "None" &&
               call.Argument(5) == "True";
      });
  if (instance_norm != nullptr)
    return Obstacle{"the file lacks the running statistics of " + Origin(*instance_norm),
                    in_evaluation};
  return FindUnknownGradient(graph_, trained);
}

std::optional<Obstacle> Module::FindObstacleToTrainingMode() const {
  if (was_training_ || statistics_.empty()) return std::nullopt;
  const onnx::NodeProto* const copy =
      FindCall(graph_, [](const Call& call, const onnx::NodeProto& node) {
        return call.Is("aten.clone") && ModuleClass(node).starts_with("torch.nn.modules.dropout.");
      });
  if (copy == nullptr) return std::nullopt;
  return Obstacle{
      absl::StrCat("it was exported in eval(), which left ", Origin(*copy),
                   " in place of a dropout"),
      "export model.train() with optimize=False, or call model(w, x) to train it as in eval()"};
}

std::optional<Obstacle> FindMissingMetadata(const onnx::ModelProto& model) {
  if (model.producer_name() != "pytorch") return std::nullopt;
  return Obstacle{
      "it does not say which tensors are parameters, or where gradients stop. PyTorch's older "
      "exporter never does, and converting a file to an older opset drops it",
      "export it with dynamo=True and optimize=False, and without an opset_version"};
}

}  // namespace tributary::models::torch

#include "compiler/onnx/torch/amendments.h"

#include "absl/strings/numbers.h"
#include "base/error.h"
#include "compiler/onnx/graph.h"
#include "compiler/onnx/torch/call.h"

namespace tributary::models::torch {
namespace {

Tensor Detached(const Node& /*node*/, const Tensor& output) {
  return IsFloating(output.dtype()) ? StopGradient(output) : output;
}

// The arguments are the table, the indices, `padding_idx` and `scale_grad_by_freq`.
Amendment Embedding(const Call& call) {
  int64_t padding = -1;
  if (!absl::SimpleAtoi(call.Argument(2, "-1"), &padding))
    throw Error("onnx", "the padding_idx of an embedding is not an integer");
  const bool by_frequency = call.Argument(3) == "True";
  return [padding, by_frequency](const Node& node, const Tensor& /*output*/) {
    // Gather counts a negative index from the end, but PyTorch refuses it.
    const Tensor ids = CheckIndex(node[1], Dim(node[0], 0), false);
    const Tensor rows = Take(node[0], ids, 0);
    const Tensor fixed = StopGradient(rows);
    Tensor moving = rows;
    if (by_frequency) {
      const Tensor counts = Take(Bincount(Flatten(ids), {}, 0, Dim(node[0], 0)), ids, 0);
      moving = fixed + (rows - fixed) / AsType(ExpandDims(counts, -1), rows.dtype());
    }
    return padding < 0 ? moving : Where(ExpandDims(Equal(ids, padding), -1), fixed, moving);
  };
}

Tensor OnesInEvaluation(const Node& node, const Tensor& output) {
  return node.is_training() ? output : OnesLike(output);
}

Tensor SkippedInEvaluation(const Node& node, const Tensor& output) {
  return node.is_training() ? output : node[0];
}

}  // namespace

// Only the plainest dropout is exported as a Dropout node. One that is in place, by channel or by
// row (stochastic depth) becomes a mask from `bernoulli(p)` divided by the same `p`, and that
// quotient must be one in evaluation. Alpha dropout multiplies its input by one tensor and adds
// another.
Amendments Dropouts(const onnx::GraphProto& graph) {
  Amendments amendments;
  std::map<std::string, std::string> chances;  // The probability from which each mask is drawn.
  ForEachNode(graph, [&](const onnx::NodeProto& node) {
    const std::optional<Call> call = Call::Of(node);
    if (!call) return;
    if (call->Is("aten.bernoulli.p")) chances["%" + call->name] = call->Argument(1);
    const auto mask = chances.find(std::string(call->Argument(0)));
    if (node.op_type() == "Div" && mask != chances.end() && mask->second == call->Argument(1))
      amendments[&node] = OnesInEvaluation;
    const bool combines = (node.op_type() == "Mul" && call->Is("aten.mul.Tensor")) ||
                          (node.op_type() == "Add" && call->Is("aten.add.Tensor"));
    const std::string module = combines ? ModuleClass(node) : "";
    if (module.starts_with("torch.nn.") && module.ends_with("AlphaDropout"))
      amendments[&node] = SkippedInEvaluation;
  });
  return amendments;
}

Amendments Gradients(const onnx::GraphProto& graph) {
  Amendments amendments;
  ForEachNode(graph, [&](const onnx::NodeProto& node) {
    if (StopsGradient(node)) amendments[&node] = Detached;
    const std::optional<Call> call = node.op_type() == "Gather" ? Call::Of(node) : std::nullopt;
    if (call && call->Is("aten.embedding")) amendments[&node] = Embedding(*call);
  });
  return amendments;
}

bool HasDropout(const onnx::GraphProto& graph) {
  bool found = !Dropouts(graph).empty();
  ForEachNode(graph, [&](const onnx::NodeProto& node) { found |= node.op_type() == "Dropout"; });
  return found;
}

// The exporter writes `torch.normal(mean, std)` as arithmetic on its arguments.
bool StopsGradient(const onnx::NodeProto& node) {
  const std::optional<Call> call = Call::Of(node);
  return call &&
         (call->Is("aten.detach") || call->Is("aten.detach_copy") || call->Is("aten.normal"));
}

}  // namespace tributary::models::torch

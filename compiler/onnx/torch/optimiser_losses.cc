#include "compiler/onnx/torch/optimiser_losses.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "compiler/onnx/graph.h"
#include "compiler/onnx/torch/call.h"

namespace tributary::models::torch {
namespace {

using Loss = std::optional<std::string>;

// Whether a node's input stands for an operand of its call. It does not if the node reads only its
// shape or dtype. Nor does it where a BatchNorm passes its buffers to its next call, which names
// them as items of the first call's results.
bool StandsForOperand(const onnx::NodeProto& node, int input, const Call& call) {
  const std::string& op = node.op_type();
  if (op == "Shape" || (op == "CastLike" && input == 1)) return false;
  if (!call.Is("aten._native_batch_norm_legit_functional")) return true;
  return op != "Identity" && !call.Argument(input).starts_with("%getitem");
}

// Compares the calls that the exporter recorded with the nodes that are left of them.
class Comparison {
 public:
  Comparison(const onnx::GraphProto& graph, const Signature& signature,
             const std::set<std::string>& statistics)
      : signature_(signature), weights_(signature.parameters) {
    weights_.insert(statistics.begin(), statistics.end());
    for (const onnx::TensorProto& tensor : graph.initializer()) stored_.insert(tensor.name());
    ForEachNode(graph, [this](const onnx::NodeProto& node) { Add(node); });
  }

  // The optimiser turns every Constant node into an initialiser, which the signature then lacks. A
  // graph with neither had no constants, and only a loss shows that it was optimised.
  bool WasOptimised() const {
    const auto is_lifted = [this](const std::string& name) {
      return !signature_.parameters.contains(name) && !signature_.constants.contains(name);
    };
    return std::ranges::any_of(stored_, is_lifted) ||
           (!has_constant_node_ && (MisreadWeight() || MissingCall()));
  }

  // A tied or unused parameter is absent too, but cannot be told from one that was folded.
  Loss MissingWeight() const {
    for (const std::string& name : weights_) {
      if (!stored_.contains(name))
        return absl::StrCat("folded '", name,
                            "' into another tensor, or merged it with an equal one");
    }
    return std::nullopt;
  }

  Loss MisreadWeight() const {
    for (const auto& [name, made] : calls_) {
      std::multiset<std::string> named;
      for (const std::string& operand : made.call.operands) {
        const auto placeholder = signature_.placeholders.find(operand);
        if (placeholder != signature_.placeholders.end() && weights_.contains(placeholder->second))
          named.insert(placeholder->second);
      }
      std::vector<std::string> odd;
      std::ranges::set_symmetric_difference(named, made.weights_read, std::back_inserter(odd));
      if (!odd.empty())
        return absl::StrCat("folded or merged '", odd[0], "' for ", Origin(*made.first));
    }
    return std::nullopt;
  }

  // What lay between two calls that are left is not recorded, so any gap may hide a `detach`.
  Loss MissingCall() const {
    const auto describe = [](const std::string& name, const std::string& where) {
      return absl::StrCat("removed the call '", name, "' before ", where,
                          name.starts_with("detach") ? "" : ", which may have stopped a gradient");
    };
    for (const auto& [name, made] : calls_) {
      for (const std::string& operand : made.call.operands) {
        if (!IsAccountedFor(operand)) return describe(operand, Origin(*made.first));
      }
      if (DropsAttention(made.call) && !made.has_dropout)
        return "removed the dropout of " + Origin(*made.first);
    }
    for (const std::string& result : signature_.results) {
      if (!IsAccountedFor(result) && !result.starts_with("getitem"))
        return describe(result, "the model's output");
    }
    if (rewritten_ == nullptr) return std::nullopt;
    return absl::StrCat("replaced calls with a ", rewritten_->op_type(),
                        " node that does not say whether they stopped a gradient");
  }

 private:
  // A call and what its nodes do.
  struct Made {
    Call call;
    const onnx::NodeProto* first;
    std::multiset<std::string> weights_read;
    bool has_dropout = false;
  };

  void Add(const onnx::NodeProto& node) {
    has_constant_node_ |= node.op_type() == "Constant";
    computed_.insert(node.output().begin(), node.output().end());
    const std::optional<Call> call = Call::Of(node);
    if (!call) {
      rewritten_ = &node;
      return;
    }
    Made& made = calls_.try_emplace(call->name, *call, &node).first->second;
    made.has_dropout |= node.op_type() == "Dropout";
    for (int i = 0; i < node.input_size(); ++i) {
      if (weights_.contains(node.input(i)) && StandsForOperand(node, i, *call))
        made.weights_read.insert(node.input(i));
    }
  }

  // A size has no gradient, and an item of a call's results has no node of its own.
  bool IsAccountedFor(const std::string& name) const {
    return calls_.contains(name) || signature_.placeholders.contains(name) ||
           stored_.contains(name) || name.starts_with("sym_size") ||
           (name.starts_with("getitem") && computed_.contains(name));
  }

  static bool DropsAttention(const Call& call) {
    double chance = 0;
    return call.Is("aten.scaled_dot_product_attention") &&
           absl::SimpleAtod(call.Argument(4), &chance) && chance != 0;
  }

  const Signature& signature_;
  std::set<std::string> weights_;
  std::set<std::string> stored_;
  std::set<std::string> computed_;
  std::map<std::string, Made> calls_;
  const onnx::NodeProto* rewritten_ = nullptr;  // A node without a call.
  bool has_constant_node_ = false;
};

}  // namespace

Loss FindOptimiserLoss(const onnx::GraphProto& graph, const Signature& signature,
                       const std::set<std::string>& statistics) {
  const Comparison comparison(graph, signature, statistics);
  if (!comparison.WasOptimised()) return std::nullopt;
  if (Loss loss = comparison.MissingWeight()) return loss;
  if (Loss loss = comparison.MisreadWeight()) return loss;
  return comparison.MissingCall();
}

}  // namespace tributary::models::torch

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/error.h"
#include "tensor/autograd/derivative.h"
#include "tensor/autograd/graph.h"
#include "tensor/core_functions.h"

namespace tributary {
namespace autograd {
namespace {

// A node is newer than all that it was computed from. So going through the nodes from the newest,
// each has its whole gradient when its turn comes, and nothing recurses.
class Pass {
 public:
  Pass(const Tensors& outputs, const Tensors* inputs, const BackwardOptions& options)
      : inputs_(inputs), records_(options.record), frees_(!options.keep_graph && !options.record) {
    Collect(outputs);
  }

  Tensors Run(const Tensors& outputs, const Tensors& seeds) {
    const RecordingGuard recording(records_);
    for (size_t i = 0; i < outputs.size(); ++i) Accumulate(outputs[i].history(), seeds[i]);
    for (std::shared_ptr<Node>& node : std::views::reverse(nodes_)) {
      if (IsNeeded(node.get())) Visit(node);
      node = nullptr;
    }
    // Gradients are stored only at the end, so that a pass that fails changes none.
    for (const auto& [edge, gradient] : kept_) Keep(edge, gradient);
    Tensors gradients;
    for (const Tensor& input : inputs_ ? *inputs_ : Tensors())
      gradients.push_back(asked_[{input.history().node.get(), input.history().output}]);
    return gradients;
  }

 private:
  // Finds the nodes below `outputs`, and which of them lead to a gradient that is asked for.
  void Collect(const Tensors& outputs) {
    uint64_t oldest = inputs_ ? UINT64_MAX : 0;
    for (const Tensor& input : inputs_ ? *inputs_ : Tensors()) {
      if (!input.requires_grad()) continue;
      asked_[{input.history().node.get(), input.history().output}];
      needed_.insert(input.history().node.get());
      oldest = std::min(oldest, input.history().node->order);
    }
    absl::flat_hash_set<const Node*> seen;
    const auto reach = [&](const Edge& edge) {
      if (edge.node && edge.node->order >= oldest && seen.insert(edge.node.get()).second)
        nodes_.push_back(edge.node);
    };
    for (const Tensor& output : outputs) reach(output.history());
    for (size_t next = 0; next < nodes_.size();) {
      const Node& node = *nodes_[next++];
      if (!node.is_leaf && !node.recorded.rule && node.order > oldest) {
        throw Error("autograd", "an earlier backward pass has freed this graph")
            .Help("give that pass keep_graph, or Detach() what is carried from step to step");
      }
      for (const Edge& edge : node.recorded.inputs) reach(edge);
    }
    std::ranges::sort(nodes_, {}, &Node::order);
    for (const std::shared_ptr<Node>& node : nodes_) {
      if (inputs_ && std::ranges::count(Wanted(*node), true) > 0) needed_.insert(node.get());
    }
  }

  bool IsNeeded(const Node* node) const { return node && (!inputs_ || needed_.contains(node)); }

  std::vector<bool> Wanted(const Node& node) const {
    std::vector<bool> wanted;
    wanted.reserve(node.recorded.inputs.size());
    for (const Edge& edge : node.recorded.inputs) wanted.push_back(IsNeeded(edge.node.get()));
    return wanted;
  }

  void Accumulate(const Edge& edge, const Tensor& gradient) {
    if (!IsNeeded(edge.node.get()) || !gradient.defined()) return;
    Tensors& sums = pending_[edge.node.get()];
    sums.resize(std::max<size_t>(sums.size(), edge.output + 1));
    sums[edge.output] = AddTangents(sums[edge.output], gradient);
  }

  void Visit(const std::shared_ptr<Node>& node) {
    const CallerGuard caller(node->caller);
    Tensors gradients;
    if (auto found = pending_.extract(node.get())) gradients = std::move(found.mapped());
    gradients.resize(node->is_leaf ? 1 : std::max(node->recorded.results.size(), gradients.size()));
    for (int i = 0; i < std::ssize(gradients); ++i) Observe({node, i}, gradients[i]);
    const std::vector<bool> wanted = Wanted(*node);
    if (std::ranges::count(wanted, true) == 0) return;
    const Node::Recorded& recorded = node->recorded;
    if (std::ranges::any_of(gradients, &Tensor::defined)) {
      const Tensors terms = Apply(node, gradients, wanted);
      for (size_t i = 0; i < terms.size(); ++i) Accumulate(recorded.inputs[i], terms[i]);
    }
    if (frees_) node->recorded = {};
  }

  Tensors Apply(const std::shared_ptr<Node>& node, const Tensors& gradients,
                const std::vector<bool>& wanted) const {
    const auto& [inputs, operands, results, rule] = node->recorded;
    if (!records_) return rule({operands, results, gradients, wanted});
    Tensors tracked_operands = operands;
    for (size_t i = 0; i < operands.size(); ++i)
      tracked_operands[i] = operands[i].WithHistory(inputs[i]);
    Tensors tracked_results = results;
    for (int i = 0; i < std::ssize(results); ++i) {
      if (IsFloating(results[i].dtype())) tracked_results[i] = results[i].WithHistory({node, i});
    }
    return rule({tracked_operands, tracked_results, gradients, wanted});
  }

  // Runs the hooks of one result, and notes its gradient if that is asked for or kept.
  void Observe(const Edge& edge, Tensor& gradient) {
    Node::GradState state;
    {
      const absl::MutexLock lock(edge.node->mutex);
      const auto found = edge.node->grad_states.find(edge.output);
      if (found != edge.node->grad_states.end()) state = found->second;
    }
    for (const auto& [id, hook] : state.hooks) {
      if (gradient.defined()) gradient = hook(gradient);
    }
    const auto asked = asked_.find({edge.node.get(), edge.output});
    if (asked != asked_.end()) asked->second = gradient;
    if (!inputs_ && state.keeps_grad) kept_.emplace_back(edge, gradient);
  }

  static void Keep(const Edge& edge, const Tensor& gradient) {
    const absl::MutexLock lock(edge.node->mutex);
    Node::GradState& state = edge.node->grad_states[edge.output];
    state.was_reached = true;
    if (gradient.defined()) state.grad = AddTangents(state.grad, gradient).Unshared();
  }

  const Tensors* const inputs_;
  const bool records_;
  const bool frees_;
  std::vector<std::shared_ptr<Node>> nodes_;  // The oldest node comes first.
  absl::flat_hash_set<const Node*> needed_;   // It is used only if `inputs_` is set.
  absl::flat_hash_map<const Node*, Tensors> pending_;
  absl::flat_hash_map<std::pair<const Node*, int>, Tensor> asked_;
  std::vector<std::pair<Edge, Tensor>> kept_;
};

// The work that a pass does outside any node's rule is attributed to the line that computed its
// output.
Caller CallerOf(const Tensor& output) {
  return output.requires_grad() ? output.history().node->caller : Caller();
}

Tensor SeedOf(const Tensor& output, const BackwardOptions& options) {
  const RecordingGuard recording(options.record);
  if (!options.gradient.defined() && output.size() != 1) {
    throw Error("autograd", "a gradient needs one number, not ", output.spec())
        .Help("reduce it with Sum or Mean, or give its own gradient in the options");
  }
  if (!output.requires_grad()) {
    throw Error("autograd", "this tensor was computed from nothing that needs a gradient")
        .Help("call set_requires_grad() on the parameters, and compute it outside NoGrad");
  }
  return options.gradient.defined() ? AsGradientOf(output, options.gradient, "the caller")
                                    : Full(ShapeOf(output), 1, output.dtype());
}

}  // namespace

Tensors RunBackward(const Tensors& outputs, const Tensors& seeds, const Tensors* inputs,
                    const BackwardOptions& options) {
  return Pass(outputs, inputs, options).Run(outputs, seeds);
}

}  // namespace autograd

void Tensor::Backward() const { Backward({}); }

void Tensor::Backward(const BackwardOptions& options) const {
  const CalledFrom from(autograd::CallerOf(*this));
  autograd::RunBackward({*this}, {autograd::SeedOf(*this, options)}, nullptr, options);
}

Tensors Grad(const Tensor& output, const Tensors& inputs, const BackwardOptions& options) {
  const CalledFrom from(autograd::CallerOf(output));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined() && inputs[i].requires_grad()) continue;
    throw Error("autograd", "input ", i, " needs no gradient")
        .Help("call set_requires_grad() on it before it is used");
  }
  Tensors gradients =
      autograd::RunBackward({output}, {autograd::SeedOf(output, options)}, &inputs, options);
  for (size_t i = 0; i < inputs.size(); ++i) {
    gradients[i] =
        gradients[i].defined() ? std::move(gradients[i]).Unshared() : ZerosLike(inputs[i].Detach());
  }
  return gradients;
}

}  // namespace tributary

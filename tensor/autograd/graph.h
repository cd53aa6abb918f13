#ifndef TRIBUTARY_TENSOR_AUTOGRAD_GRAPH_H_
#define TRIBUTARY_TENSOR_AUTOGRAD_GRAPH_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "tensor/autograd.h"

namespace tributary::autograd {

// What the rule of one node sees in a backward pass. A gradient that is not defined is zero.
struct RuleInput {
  const Tensors& operands;
  const Tensors& results;
  const Tensors& gradients;         // One for each result. At least one is defined.
  const std::vector<bool>& wanted;  // By operand.
};
// Gives a gradient for each operand.
using Rule = std::function<Tensors(const RuleInput&)>;

// A recorded op, or a leaf. It refers only to older nodes, so a graph has no cycles.
struct Node {
  // What a pass needs, and frees.
  struct Recorded {
    std::vector<Edge> inputs;  // By operand. A constant's edge has no node.
    // These are kept without their histories, so that no later change in place reaches them.
    Tensors operands;
    Tensors results;
    Rule rule;
  };

  // The gradient and the hooks that the user keeps on one result.
  struct GradState {
    bool keeps_grad = false;
    bool was_reached = false;
    Tensor grad;
    std::map<int, Tensor::Hook> hooks;
    int last_hook = 0;
  };

  uint64_t order;  // Higher than that of every node made before it.
  bool is_leaf;
  Caller caller;
  Recorded recorded;  // A leaf has no rule, and nor has an op that was freed.

  absl::Mutex mutex;
  std::map<int, GradState> grad_states ABSL_GUARDED_BY(mutex);  // By result.
};

Edge NewLeaf();

// Returns `results`, of which each floating one has a new node as its history.
Tensors Attach(const Tensors& operands, Tensors results, Rule rule);

// `gradient` in the dtype of `x`. Throws, blaming `source`, unless it has the shape of `x`.
Tensor AsGradientOf(const Tensor& x, const Tensor& gradient, std::string_view source);

// Runs a pass from `outputs`, each with a seed that may be undefined. If `inputs` is not null, it
// returns their gradients. Otherwise it adds to the gradients that tensors keep.
Tensors RunBackward(const Tensors& outputs, const Tensors& seeds, const Tensors* inputs,
                    const BackwardOptions& options);

}  // namespace tributary::autograd

#endif  // TRIBUTARY_TENSOR_AUTOGRAD_GRAPH_H_

#include "tensor/autograd/graph.h"

#include <atomic>
#include <utility>

#include "base/error.h"
#include "base/flat_delete.h"
#include "tensor/core_functions.h"

namespace tributary {
namespace autograd {
namespace {

std::shared_ptr<Node> NewNode(bool is_leaf) {
  static constinit std::atomic<uint64_t> made = 0;
  return {new Node{made++, is_leaf, CurrentCaller()}, FlatDelete<Node>()};
}

// Calls `use` on the state of `x`, under its lock.
template <typename Use>
auto WithGradState(const Tensor& x, const char* action, const Use& use) {
  if (!x.defined() || !x.requires_grad()) {
    throw Error("autograd", "a tensor that needs no gradient cannot ", action)
        .Help("call set_requires_grad() on it, or on what it is computed from");
  }
  Node& node = *x.history().node;
  const absl::MutexLock lock(node.mutex);
  return use(node.grad_states[x.history().output]);
}

}  // namespace

Edge NewLeaf() { return {NewNode(true)}; }

Tensors Attach(const Tensors& operands, Tensors results, Rule rule) {
  const std::shared_ptr<Node> node = NewNode(false);
  Node::Recorded& recorded = node->recorded = {.rule = std::move(rule)};
  recorded.inputs.reserve(operands.size());
  recorded.operands.reserve(operands.size());
  for (const Tensor& operand : operands) {
    recorded.inputs.push_back(operand.history());
    recorded.operands.push_back(operand.Detach());
  }
  for (int i = 0; i < std::ssize(results); ++i) {
    recorded.results.push_back(results[i].Detach());
    results[i] = results[i].WithHistory(IsFloating(results[i].dtype()) ? Edge{node, i} : Edge{});
  }
  return results;
}

Tensor AsGradientOf(const Tensor& x, const Tensor& gradient, std::string_view source) {
  if (!CanUnify(x.dims(), gradient.dims()) ||
      x.spec().ragged_depth != gradient.spec().ragged_depth) {
    throw Error("autograd", source, " gives ", gradient.spec(), " as the gradient of ", x.spec());
  }
  return ExpectShape(AsType(gradient, x.dtype()), ShapeOf(x));
}

}  // namespace autograd

using GradState = autograd::Node::GradState;

Tensor Tensor::set_requires_grad(bool required) {
  if (required == requires_grad()) return *this;
  if (!IsFloating(dtype())) throw Error("autograd", spec(), " is not floating, so has no gradient");
  if (!required && !history().node->is_leaf) {
    throw Error("autograd", "this tensor was computed from one that needs a gradient")
        .Help("take a constant from it with Detach()");
  }
  impl_->history = required ? autograd::NewLeaf() : autograd::Edge();
  if (required) KeepGrad();
  return *this;
}

Tensor Tensor::grad() const {
  if (!defined() || !requires_grad()) return {};
  const auto [kept, was_reached] = autograd::WithGradState(
      *this, "", [](const GradState& state) { return std::pair(state.grad, state.was_reached); });
  return was_reached && !kept.defined() ? ZerosLike(Detach()) : kept;
}

void Tensor::ClearGrad() {
  if (!defined() || !requires_grad()) return;
  autograd::WithGradState(*this, "", [](GradState& state) {
    state.was_reached = false;
    return std::exchange(state.grad, {});
  });
}

void Tensor::KeepGrad() {
  autograd::WithGradState(*this, "keep one", [](GradState& state) { state.keeps_grad = true; });
}

int Tensor::AddHook(Hook hook) {
  // A hook must not hold the tensor, which would then hold itself.
  Hook checked = [like = Detach(), hook = std::move(hook)](const Tensor& gradient) {
    const Tensor changed = hook(Tensor(gradient).Unshared());
    return changed.defined() ? autograd::AsGradientOf(like, changed, "a hook") : gradient;
  };
  return autograd::WithGradState(*this, "have a hook", [&checked](GradState& state) {
    return state.hooks.emplace(++state.last_hook, std::move(checked)).first->first;
  });
}

void Tensor::RemoveHook(int id) {
  autograd::WithGradState(*this, "have a hook",
                          [id](GradState& state) { return state.hooks.extract(id); });
}

}  // namespace tributary

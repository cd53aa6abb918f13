#include "compiler/autodiff/activity.h"

#include <algorithm>

#include "base/error.h"
#include "compiler/ir/blocks.h"
#include "compiler/ir/checkpoint.h"
#include "tensor/ops/op.h"

namespace tributary::ir {
namespace {

// A graph of the edges along which a derivative can flow. The vertices are variables, and the
// values of bindings.
class FlowGraph {
 public:
  FlowGraph(const Expr& lambda, Dependencies& known) : known_(known) { AddBindings(lambda); }

  ExprSet Downstream(std::vector<Expr> sources) const {
    return Reach(successors_, std::move(sources));
  }
  ExprSet Upstream(std::vector<Expr> targets) const {
    return Reach(predecessors_, std::move(targets));
  }

 private:
  using Edges = ExprMap<std::vector<Expr>>;

  static ExprSet Reach(const Edges& edges, std::vector<Expr> pending) {
    ExprSet reached;
    while (!pending.empty()) {
      const Expr next = std::move(pending.back());
      pending.pop_back();
      const auto found = edges.find(next);
      if (!reached.insert(next).second || found == edges.end()) continue;
      pending.insert(pending.end(), found->second.begin(), found->second.end());
    }
    return reached;
  }

  static bool Carries(const Expr& leaf) {
    return leaf.As<Reference>() && IsDifferentiable(leaf.type());
  }

  void AddEdge(const Expr& from, const Expr& to) {
    successors_[from].push_back(to);
    predecessors_[to].push_back(from);
  }

  void LeafByLeaf(const Expr& value, const Expr& pattern) {
    const std::vector<Expr> sources = Leaves(value);
    const std::vector<Expr> targets = Leaves(pattern);
    for (size_t i = 0; i < sources.size(); ++i) {
      if (Carries(sources[i])) AddEdge(sources[i], targets[i]);
    }
  }

  void AllToAll(const std::vector<Expr>& sources, const Binding& binding) {
    for (const Expr& source : sources) {
      if (Carries(source)) AddEdge(source, binding.value);
    }
    for (const Expr& target : Leaves(binding.pattern)) {
      if (Carries(target)) AddEdge(binding.value, target);
    }
  }

  std::vector<Mask> DependenciesOf(const Expr& function) {
    if (const auto found = known_.find(function); found != known_.end()) return found->second;
    const FlowGraph inside(function, known_);
    const std::vector<Expr> results = Leaves(ResultOf(function));
    std::vector<Mask> masks;
    for (const Expr& input : Leaves(ParameterOf(function))) {
      const ExprSet varied = inside.Downstream({input});
      Mask& mask = masks.emplace_back();
      for (const Expr& result : results) mask.push_back(varied.contains(result));
    }
    return known_[function] = std::move(masks);
  }

  void AddMemoizedCall(const Binding& binding) {
    const std::vector<Mask> masks = DependenciesOf(binding.value.As<Call>()->function);
    size_t i = 0;
    for (const Expr& source : Leaves(ArgumentOf(binding.value))) {
      for (const Expr& target : Leaves(Selected(binding.pattern, masks[i++]))) {
        if (Carries(source)) AddEdge(source, target);
      }
    }
  }

  void AddIntrinsic(IntrinsicId id, const Binding& binding) {
    if (IsPrivate(id)) {
      throw Error("no-derivative", "a private sum has no derivative")
          .At(binding.value.location())
          .Help("tb.privacy.grad gives a private gradient");
    }
    const Expr& argument = ArgumentOf(binding.value);
    // The default that a pop gives for an empty stack counts as a constant.
    std::vector<Expr> sources = Leaves(id == IntrinsicId::kPop ? Select(argument, 0) : argument);
    if (id == IntrinsicId::kCustom) {
      std::ranges::copy(FreeVariables(CustomCall::Of(argument).primal),
                        std::back_inserter(sources));
    }
    AllToAll(sources, binding);
  }

  void AddBindings(const Expr& lambda) {
    for (const Binding& binding : BindingsOf(lambda)) {
      const auto& [pattern, value] = binding;
      if (const auto* op = value.As<OpCall>()) {
        if (!op->op->primitive->piecewise_constant) AllToAll(op->operands, binding);
      } else if (const auto* branch = value.As<If>()) {
        for (const Expr& arm : {branch->then_branch, branch->else_branch}) {
          AddBindings(arm);
          LeafByLeaf(ResultOf(arm), pattern);
        }
      } else if (const auto* loop = value.As<While>()) {
        AddBindings(loop->body);
        LeafByLeaf(loop->initial, ParameterOf(loop->body));
        LeafByLeaf(ResultOf(loop->body), ParameterOf(loop->body));
        LeafByLeaf(ParameterOf(loop->body), pattern);
      } else if (CalledIntrinsic(value) == IntrinsicId::kCheckpoint) {
        const Expr function = Checkpoint::Of(ArgumentOf(value)).function;
        AddBindings(function);
        LeafByLeaf(ResultOf(function), pattern);
      } else if (const std::optional<IntrinsicId> id = CalledIntrinsic(value)) {
        AddIntrinsic(*id, binding);
      } else {
        AddMemoizedCall(binding);
      }
    }
  }

  Dependencies& known_;
  Edges successors_;
  Edges predecessors_;
};

}  // namespace

bool IsDifferentiable(const Type& type) {
  if (type.is_list()) return std::ranges::any_of(Leaves(type.member()), IsDifferentiable);
  return type.is_tensor() && IsFloating(type.spec().dtype);
}

Expr Selected(const Expr& expr, const Mask& mask) {
  std::vector<Expr> kept;
  size_t i = 0;
  for (const Expr& leaf : Leaves(expr)) {
    if (mask[i++]) kept.push_back(leaf);
  }
  return MakeStruct(std::move(kept));
}

Activity::Activity(const Expr& lambda, const Mask& inputs, const Mask& outputs,
                   Dependencies& known) {
  const FlowGraph graph(lambda, known);
  const ExprSet useful = graph.Upstream(Leaves(Selected(ResultOf(lambda), outputs)));
  for (const Expr& varied : graph.Downstream(Leaves(Selected(ParameterOf(lambda), inputs)))) {
    if (useful.contains(varied)) active_.insert(varied);
  }
}

bool Activity::AnyActive(const Expr& expr) const {
  return std::ranges::any_of(Leaves(expr), [this](const Expr& leaf) { return IsActive(leaf); });
}

Mask Activity::ActiveLeaves(const Expr& expr) const {
  Mask mask;
  for (const Expr& leaf : Leaves(expr)) mask.push_back(IsActive(leaf));
  return mask;
}

std::vector<Expr> Activity::Captures(const Expr& expr) const {
  std::vector<Expr> captures = FreeVariables(expr);
  std::erase_if(captures, [this](const Expr& variable) { return !IsActive(variable); });
  return captures;
}

void Activity::CheckCovered(const CustomCall& call) const {
  if (!Captures(call.primal).empty()) {
    throw Error("no-derivative",
                "this function has a custom derivative, but it closes over a value "
                "that is being differentiated, or takes one among its nondiff_argnums")
        .Help("pass that value as an ordinary argument, and give its derivative in the rule");
  }
  if (!call.jvp && !call.backward) {
    throw Error("no-derivative", "this function was given no rule")
        .Help("call its defjvp or defvjp");
  }
}

}  // namespace tributary::ir

#include "compiler/passes/prune.h"

#include <utility>
#include <vector>

#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"

namespace tributary::ir {
namespace {

// A graph whose vertices are variables and the values of bindings. An edge says that if one is
// needed, so is the other.
class Liveness {
 public:
  explicit Liveness(const Expr& lambda) {
    AddFunction(lambda, lambda, lambda);
    std::vector<Expr> pending = std::move(effects_);
    pending.push_back(lambda);
    while (!pending.empty()) {
      const Expr next = std::move(pending.back());
      pending.pop_back();
      if (!live_.insert(next).second) continue;
      if (const auto found = needs_.find(next); found != needs_.end()) {
        pending.insert(pending.end(), found->second.begin(), found->second.end());
      }
    }
  }

  bool IsLive(const Expr& vertex) const { return live_.contains(vertex); }

 private:
  void Need(const Expr& from, const Expr& to) { needs_[from].push_back(to); }

  // `from` needs the variables and the functions in `operands`.
  void NeedAll(const Expr& from, const Expr& operands) {
    for (const Expr& leaf : Leaves(operands)) {
      if (leaf.As<Lambda>()) AddFunction(leaf, from, from);
      if (leaf.As<Reference>()) Need(from, leaf);
    }
  }

  void NeedEach(const std::vector<Expr>& from, const Expr& to) {
    const std::vector<Expr> leaves = Leaves(to);
    for (size_t i = 0; i < from.size(); ++i) Need(from[i], leaves[i]);
  }

  void AddFunction(const Expr& lambda, const Expr& parent, const Expr& function) {
    AddBindings(lambda, parent, function);
    NeedAll(parent, ResultOf(lambda));
  }

  // `parent` is what runs these bindings, and `function` is the nearest parent that is not a
  // branch or a loop.
  void AddBindings(const Expr& lambda, const Expr& parent, const Expr& function) {
    for (const auto& [pattern, value] : BindingsOf(lambda)) {
      const std::vector<Expr> targets = Leaves(pattern);
      for (const Expr& target : targets) Need(target, value);
      Need(value, parent);
      if (const auto* op = value.As<OpCall>()) {
        for (const Expr& operand : op->operands) NeedAll(value, operand);
        if (op->can_fail) Need(function, value);
      } else if (const auto* branch = value.As<If>()) {
        NeedAll(value, branch->condition);
        for (const Expr& arm : {branch->then_branch, branch->else_branch}) {
          AddBindings(arm, value, function);
          NeedEach(targets, ResultOf(arm));
        }
      } else if (const auto* loop = value.As<While>()) {
        AddLoop(*loop, value, targets, function);
      } else {
        NeedAll(value, ArgumentOf(value));
        const Node& callee = value.As<Call>()->function.node();
        if (callee.has_effect) effects_.push_back(value);
        if (callee.can_fail) Need(function, value);
      }
    }
  }

  // An element of the loop's state is three variables: the condition's parameter, the body's
  // parameter and the result. If one is needed, all three are.
  void AddLoop(const While& loop, const Expr& value, const std::vector<Expr>& targets,
               const Expr& function) {
    AddFunction(loop.condition, value, function);
    AddBindings(loop.body, value, function);
    for (const Expr& lambda : {loop.condition, loop.body}) {
      NeedEach(Leaves(ParameterOf(lambda)), MakeStruct(targets));
    }
    NeedEach(targets, loop.initial);
    NeedEach(targets, ResultOf(loop.body));
  }

  ExprMap<std::vector<Expr>> needs_;
  std::vector<Expr> effects_;
  ExprSet live_;
};

class Sweep {
 public:
  explicit Sweep(const Expr& lambda) : liveness_(lambda) {}

  Expr Function(const Expr& lambda) const {
    return Rebuild(lambda, lambda.As<Lambda>()->parameter, ResultOf(lambda));
  }

 private:
  Expr Rebuild(const Expr& lambda, std::optional<Expr> parameter, const Expr& result) const {
    std::vector<Binding> bindings;
    for (const Binding& binding : BindingsOf(lambda)) {
      if (liveness_.IsLive(binding.value)) bindings.push_back(Keep(binding));
    }
    return MakeLambda(std::move(parameter), MakeBlock(std::move(bindings), result),
                      lambda.location());
  }

  // The leaves of `expr` whose counterparts in `pattern` are live.
  Expr LiveLeaves(const Expr& expr, const Expr& pattern) const {
    const std::vector<Expr> leaves = Leaves(expr);
    std::vector<Expr> kept;
    size_t i = 0;
    for (const Expr& target : Leaves(pattern)) {
      if (liveness_.IsLive(target)) kept.push_back(leaves[i]);
      ++i;
    }
    return MakeStruct(std::move(kept));
  }

  Expr Argument(const Expr& argument) const {
    if (!argument.type().Contains(Type::Kind::kFunction)) return argument;
    std::vector<Expr> leaves = Leaves(argument);
    for (Expr& leaf : leaves) {
      if (leaf.As<Lambda>()) leaf = Function(leaf);
    }
    return Assemble(argument.type(), leaves);
  }

  Binding Keep(const Binding& binding) const {
    const auto& [pattern, value] = binding;
    const auto live = [&](const Expr& expr) { return LiveLeaves(expr, pattern); };
    if (const auto* branch = value.As<If>()) {
      const auto arm = [&](const Expr& lambda) {
        return Rebuild(lambda, {}, live(ResultOf(lambda)));
      };
      return {live(pattern), MakeIf(branch->condition, arm(branch->then_branch),
                                    arm(branch->else_branch), value.location())};
    }
    if (const auto* loop = value.As<While>()) {
      const auto part = [&](const Expr& lambda, const Expr& result) {
        return Rebuild(lambda, live(ParameterOf(lambda)), result);
      };
      return {live(pattern), MakeWhile(part(loop->condition, ResultOf(loop->condition)),
                                       part(loop->body, live(ResultOf(loop->body))),
                                       live(loop->initial), value.location())};
    }
    const auto* call = value.As<Call>();
    if (call == nullptr) return binding;
    return {pattern, MakeCall(call->function, Argument(*call->argument), value.location())};
  }

  Liveness liveness_;
};

}  // namespace

Expr Prune(const Expr& lambda) { return Sweep(lambda).Function(lambda); }

}  // namespace tributary::ir

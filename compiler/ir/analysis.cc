#include "compiler/ir/analysis.h"

#include <utility>

#include "base/error.h"
#include "compiler/ir/blocks.h"

namespace tributary::ir {
namespace {

void VisitOnce(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit, ExprSet& seen) {
  if (!seen.insert(expr).second) return;
  ForEachChild(expr, [&](const Expr& child) { VisitOnce(child, visit, seen); });
  visit(expr);
}

// Walks an expression while keeping the set of variables that are in scope.
class ScopeWalk {
 public:
  void Walk(const Expr& expr) {
    // A memoized function's scopes were checked when it was made.
    if (IsMemoizedFunction(expr)) return;
    if (expr.As<Reference>()) {
      if (!bound_.contains(expr) && seen_free_.insert(expr).second) free_.push_back(expr);
    } else if (const auto* lambda = expr.As<Lambda>(); lambda && lambda->parameter) {
      Bind(*lambda->parameter, &expr.node());
      Walk(lambda->body);
      Unbind(*lambda->parameter);
    } else if (const auto* block = expr.As<Block>()) {
      Walk(block->bindings);
      Walk(block->result);
      for (const Binding& binding : block->bindings) Unbind(binding.pattern);
    } else {
      ForEachChild(expr, [this](const Expr& child) { Walk(child); });
    }
  }

  // The variables of `bindings` stay in scope afterwards.
  void Walk(std::span<const Binding> bindings) {
    for (const Binding& binding : bindings) {
      Walk(binding.value);
      Bind(binding.pattern, &binding);
    }
  }

  std::vector<Expr> free() && { return std::move(free_); }
  bool rebinds() const { return rebinds_; }

 private:
  void Bind(const Expr& pattern, const void* binder) {
    for (const Expr& variable : Leaves(pattern)) {
      rebinds_ |= !bound_.insert(variable).second;
      rebinds_ |= binders_.try_emplace(variable, binder).first->second != binder;
    }
  }

  void Unbind(const Expr& pattern) {
    for (const Expr& variable : Leaves(pattern)) bound_.erase(variable);
  }

  ExprSet bound_;
  ExprMap<const void*> binders_;
  ExprSet seen_free_;
  std::vector<Expr> free_;
  bool rebinds_ = false;
};

}  // namespace

void ForEachChild(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit) {
  if (const auto* selection = expr.As<Selection>()) {
    visit(selection->source);
  } else if (const auto* parts = expr.As<Struct>()) {
    for (const Expr& element : parts->elements) visit(element);
  } else if (const auto* lambda = expr.As<Lambda>()) {
    if (lambda->parameter) visit(*lambda->parameter);
    visit(lambda->body);
  } else if (const auto* call = expr.As<Call>()) {
    visit(call->function);
    if (call->argument) visit(*call->argument);
  } else if (const auto* block = expr.As<Block>()) {
    for (const Binding& binding : block->bindings) {
      visit(binding.value);
      visit(binding.pattern);
    }
    visit(block->result);
  } else if (const auto* op = expr.As<OpCall>()) {
    for (const Expr& operand : op->operands) visit(operand);
  } else if (const auto* branch = expr.As<If>()) {
    for (const Expr* part : {&branch->condition, &branch->then_branch, &branch->else_branch})
      visit(*part);
  } else if (const auto* loop = expr.As<While>()) {
    for (const Expr* part : {&loop->initial, &loop->condition, &loop->body}) visit(*part);
  }
}

void Visit(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit) {
  ExprSet seen;
  VisitOnce(expr, visit, seen);
}

bool Contains(const Expr& expr, absl::FunctionRef<bool(const Expr&)> matches) {
  bool found = false;
  Visit(expr, [&](const Expr& node) { found = found || matches(node); });
  return found;
}

std::vector<Expr> FreeVariables(const Expr& expr) {
  ScopeWalk walk;
  walk.Walk(expr);
  return std::move(walk).free();
}

std::vector<Expr> FreeVariables(std::span<const Binding> bindings) {
  ScopeWalk walk;
  walk.Walk(bindings);
  return std::move(walk).free();
}

void CheckScopes(const Expr& expr) {
  ScopeWalk walk;
  walk.Walk(expr);
  if (walk.rebinds()) throw Error("scope", "a variable is bound in two places");
  const std::vector<Expr> free = std::move(walk).free();
  if (!free.empty()) {
    throw Error("scope", "a variable of type ", free[0].type(), " is used outside its scope")
        .At(free[0].location());
  }
}

}  // namespace tributary::ir

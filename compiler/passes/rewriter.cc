#include "compiler/passes/rewriter.h"

#include "base/error.h"
#include "compiler/ir/assignability.h"
#include "compiler/ir/custom_call.h"
#include "compiler/ir/traced_values.h"
#include "compiler/passes/prune.h"

namespace tributary::ir {

Expr Rewriter::Rewrite(const Expr& expr) { return RewriteAs(expr, ""); }

Expr Rewriter::Inline(const Expr& lambda, const std::optional<Expr>& argument) {
  const Lambda& parts = *lambda.As<Lambda>();
  if (parts.parameter) Bind(*parts.parameter, *argument);
  return Rewrite(parts.body);
}

void Rewriter::Bind(const Expr& pattern, const Expr& value) {
  const std::vector<Expr> variables = Leaves(pattern);
  const std::vector<Expr> leaves = Leaves(MatchWeakness(value, pattern.type()));
  for (size_t i = 0; i < variables.size(); ++i) {
    builder_.Suggest(leaves[i], variables[i].As<Reference>()->name);
    values_.insert_or_assign(variables[i], leaves[i]);
  }
}

Expr Rewriter::OnIntrinsic(IntrinsicId id, const Expr& argument, const std::string& name) {
  return builder_.Call(id, argument, name);
}

Expr Rewriter::RewriteAs(const Expr& expr, const std::string& name) {
  if (expr.As<Literal>() || expr.As<Data>()) return expr;
  if (expr.As<Reference>()) {
    const auto bound = values_.find(expr);
    return bound == values_.end() ? expr : bound->second;
  }
  // Inlining can go deeper and further than any one expression does.
  const absl::Cleanup ascend = [this] { --depth_; };
  ++depth_;
  steps_ += expr.type().size();
  if (depth_ > 2 * kMaxExprDepth || steps_ > kMaxExprSize) {
    throw Error("limit", "the program is too large once its functions are inlined");
  }
  const Location& own = expr.location();
  const auto at = builder_.At(!own.known() ? builder_.location()
                              : call_      ? own.CalledFrom(call_)
                                           : own);
  return Located(builder_.location(), [&]() -> Expr {
    if (expr.As<Lambda>() || expr.As<Intrinsic>()) return RewriteFunction(expr);
    if (const auto* call = expr.As<Call>()) return RewriteCall(*call, name);
    if (const auto* selection = expr.As<Selection>()) {
      return Select(Rewrite(selection->source), selection->index);
    }
    if (const auto* block = expr.As<Block>()) {
      for (const Binding& binding : block->bindings) {
        const auto* variable = binding.pattern.As<Reference>();
        Bind(binding.pattern, RewriteAs(binding.value, variable ? variable->name : ""));
      }
      return Rewrite(block->result);
    }
    if (const auto* branch = expr.As<If>()) {
      return builder_.Branch(
          ToTensor(Rewrite(branch->condition)), [&] { return Inline(branch->then_branch); },
          [&] { return Inline(branch->else_branch); });
    }
    if (const auto* loop = expr.As<While>()) {
      return builder_.Loop(
          expr.type(), MatchWeakness(Rewrite(loop->initial), expr.type()),
          [&](const Expr& state) { return Inline(loop->condition, state); },
          [&](const Expr& state) { return MatchWeakness(Inline(loop->body, state), expr.type()); });
    }
    std::vector<Expr> children;
    ForEachChild(expr, [&](const Expr& child) { children.push_back(Rewrite(child)); });
    const auto* op = expr.As<OpCall>();
    return op ? builder_.Apply(*op->op, children, op->attributes)
              : MakeStruct(std::move(children), expr.type().names());
  });
}

Expr Rewriter::RewriteCall(const Call& call, const std::string& name) {
  const bool is_written_out = call.function.As<Lambda>() || call.function.As<Intrinsic>();
  const Expr function = is_written_out ? call.function : Rewrite(call.function);
  return Invoke(function, call.argument ? std::optional(Rewrite(*call.argument)) : std::nullopt,
                name);
}

Expr Rewriter::Invoke(const Expr& function, const std::optional<Expr>& argument,
                      const std::string& name) {
  if (const auto* intrinsic = function.As<Intrinsic>()) {
    if (intrinsic->id == IntrinsicId::kCustom && !kept_.custom_rules &&
        builder_.derivatives() == 0) {
      const CustomCall call = CustomCall::Of(*argument);
      return Invoke(call.primal, call.argument, name);
    }
    if (intrinsic->id == IntrinsicId::kCheckpoint && !kept_.checkpoints &&
        builder_.derivatives() == 0)
      return Invoke(Select(*argument, 0), std::nullopt, name);
    return OnIntrinsic(intrinsic->id, *argument, name);
  }
  if (!function.As<Lambda>()) throw Error("scope", "a function is called outside its scope");
  if (!IsMemoizedFunction(function)) return Inline(function, argument);
  // A derivative can be secret where the function was traced on public values.
  if (kept_.memoized_functions && (!argument->type().has_secret() ||
                                   IsAssignable(*function.type().parameter(), argument->type())))
    return builder_.Emit(MakeCall(function, argument, builder_.location()));
  const absl::Cleanup leave = [this, outer = call_] { call_ = outer; };
  call_ = std::make_shared<const Location>(builder_.location());
  return Inline(function, argument);
}

Expr Rewriter::RewriteFunction(const Expr& function) {
  // MakeCall checks that a function which must be local is.
  constexpr auto kKind = Builder::ScopeKind::kFederated;
  const Type* const parameter = function.type().parameter();
  if (parameter == nullptr) return builder_.Function(kKind, [&] { return Inline(function); });
  return builder_.Function(kKind, *parameter, [&](const Expr& argument) {
    return function.As<Lambda>() ? Inline(function, argument) : Invoke(function, argument, "");
  });
}

Expr Normalize(const Expr& lambda, Kept kept) {
  Builder builder;
  return Prune(Rewriter(builder, kept).Rewrite(lambda));
}

}  // namespace tributary::ir

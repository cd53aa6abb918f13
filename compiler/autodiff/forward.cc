#include "compiler/autodiff/forward.h"

#include "base/error.h"
#include "compiler/autodiff/presence.h"
#include "compiler/ir/traced_values.h"
#include "compiler/passes/rewriter.h"
#include "tensor/autograd/derivative.h"

namespace tributary::ir {

// Works on the variables of the function being differentiated. Rewrite gives what each stands for
// in the emitted code.
class ForwardMode::Pass : private Rewriter {
 public:
  Pass(ForwardMode& mode, Builder& builder, Expr lambda, Mask inputs, Mask outputs)
      : Rewriter(builder),
        mode_(mode),
        lambda_(std::move(lambda)),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)),
        activity_(lambda_, inputs_, outputs_, mode.dependencies_) {}

  // Takes and returns a pair of a value and the selected tangents.
  Expr Emit(const Expr& argument) {
    Define(ParameterOf(lambda_), inputs_, {argument});
    return Through(lambda_, outputs_).value;
  }

 private:
  // Binds `pattern` to the first element of `pair`, and the tangents that `mask` selects to the
  // second. If `pair` has no flags, all the tangents are present.
  void Define(const Expr& pattern, const Mask& mask, const Flagged& pair) {
    Bind(pattern, Select(pair.value, 0));
    const std::vector<Expr> tangents = Leaves(Select(pair.value, 1));
    size_t i = 0;
    for (const Expr& variable : Leaves(Selected(pattern, mask))) {
      builder().SuggestDerivative(tangents[i], variable);
      present_[variable] = pair.present.empty() ? Tensor::Bool(true) : pair.present[i];
      tangents_.insert_or_assign(variable, tangents[i++]);
    }
  }

  // The tangents of `expr`, with explicit zeros for the leaves that have none.
  Expr TangentsOf(const Expr& expr) {
    std::vector<Expr> leaves = Leaves(expr);
    for (Expr& leaf : leaves)
      leaf = activity_.IsActive(leaf) ? tangents_.at(leaf) : ZeroDerivative(Rewrite(leaf));
    return Assemble(expr.type(), leaves);
  }

  Flagged PairOf(const Expr& expr, const Mask& mask) {
    const Expr selected = Selected(expr, mask);
    Flagged pair{MakeStruct({Rewrite(expr), TangentsOf(selected)})};
    for (const Expr& leaf : Leaves(selected)) {
      pair.present.push_back(activity_.IsActive(leaf) ? present_.at(leaf) : Tensor::Bool(false));
    }
    return pair;
  }

  Flagged Through(const Expr& lambda, const Mask& outputs) {
    for (const Binding& binding : BindingsOf(lambda)) {
      if (!activity_.AnyActive(binding.pattern)) {
        Bind(binding.pattern, Rewrite(binding.value));
        continue;
      }
      const auto at = builder().At(binding.value.location());
      Located(binding.value.location(), [&] { Differentiate(binding); });
    }
    return PairOf(ResultOf(lambda), outputs);
  }

  void Differentiate(const Binding& binding) {
    const auto& [pattern, value] = binding;
    if (const auto* loop = value.As<While>()) return ThroughLoop(*loop, pattern);
    const Mask active = activity_.ActiveLeaves(pattern);
    if (value.As<OpCall>()) return Define(pattern, active, ThroughOp(value));
    if (const auto* branch = value.As<If>()) {
      return Define(pattern, active,
                    FlaggedBranch(
                        builder(), ToTensor(Rewrite(branch->condition)),
                        [&] { return Through(branch->then_branch, active); },
                        [&] { return Through(branch->else_branch, active); }));
    }
    const std::optional<IntrinsicId> id = CalledIntrinsic(value);
    if (!id) return Define(pattern, active, {ThroughMemoizedCall(value, active)});
    const Expr pair = id == IntrinsicId::kCustom ? ThroughRule(value) : ThroughList(*id, value);
    Define(pattern, active, {MakeStruct({Select(pair, 0), Selected(Select(pair, 1), active)})});
  }

  Flagged ThroughOp(const Expr& value) {
    const OpCall& call = *value.As<OpCall>();
    const Expr result = Rewrite(value);
    Tensors operands;
    Tensors tangents;
    Tensor present = Tensor::Bool(false);
    for (const Expr& operand : call.operands) {
      if (activity_.IsActive(operand)) present = EitherPresent(present, present_.at(operand));
      operands.push_back(ToTensor(Rewrite(operand)));
      tangents.push_back(activity_.IsActive(operand) ? ToTensor(tangents_.at(operand)) : Tensor());
    }
    const Tensor primal = ToTensor(result);
    const Tensor tangent = PushForward(*call.op, {operands, call.attributes, primal}, tangents);
    return {MakeStruct({result, ToExpr(IfPresent(present, tangent))}), {present}};
  }

  void ThroughLoop(const While& loop, const Expr& pattern) {
    const Expr& state = ParameterOf(loop.body);
    const Mask active = activity_.ActiveLeaves(state);
    const Type pair = Type::Struct({state.type(), Strong(Selected(state, active).type())});
    const auto matched = [&pair](const Flagged& next) {
      return Flagged{MatchWeakness(next.value, pair), next.present};
    };
    const Flagged last = FlaggedLoop(
        builder(), pair, matched(PairOf(loop.initial, active)),
        [&](const Expr& carried) { return Inline(loop.condition, Select(carried, 0)); },
        [&](const Flagged& carried) {
          Define(state, active, carried);
          return matched(Through(loop.body, active));
        });
    Define(pattern, active, last);
  }

  Expr ThroughMemoizedCall(const Expr& value, const Mask& outputs) {
    const Mask inputs = activity_.ActiveLeaves(ArgumentOf(value));
    try {
      const Expr function = mode_.TangentFunction(value.As<Call>()->function, inputs, outputs);
      return builder().Emit(
          MakeCall(function, PairOf(ArgumentOf(value), inputs).value, value.location()));
    } catch (Error& error) {
      error.CalledFrom(value.location());
      throw;
    }
  }

  Expr ThroughRule(const Expr& value) {
    const CustomCall call = CustomCall::Of(ArgumentOf(value));
    activity_.CheckCovered(call);
    if (!call.jvp) {
      throw Error("no-derivative", "a function with a custom_vjp has no derivative in forward mode")
          .Help("use tb.custom_jvp, whose rule serves both modes");
    }
    return Inline(*call.jvp, MakeStruct({Rewrite(call.argument), TangentsOf(call.argument)}));
  }

  // A list of tangents that ends before its list of values goes on with zeros.
  Expr ThroughList(IntrinsicId id, const Expr& value) {
    const Expr result = Rewrite(value);
    const Expr list = TangentsOf(Select(ArgumentOf(value), 0));
    const Expr element = id == IntrinsicId::kPush ? TangentsOf(Select(ArgumentOf(value), 1))
                                                  : ZeroDerivative(Select(result, 0));
    return MakeStruct({result, builder().Call(id, MakeStruct({list, element}))});
  }

  ForwardMode& mode_;
  const Expr lambda_;
  const Mask inputs_;
  const Mask outputs_;
  const Activity activity_;
  // By variable.
  ExprMap<Expr> tangents_;
  ExprMap<Tensor> present_;
};

ForwardMode::Dual ForwardMode::Jvp(Builder& builder, const Expr& lambda, const Dual& point,
                                   const Mask& outputs) {
  const Mask all(Leaves(point.value).size(), true);
  const Expr tangents = MatchWeakness(point.tangent, Strong(point.tangent.type()));
  const Expr pair = Pass(*this, builder, Normalize(lambda, {.custom_rules = true}), all, outputs)
                        .Emit(MakeStruct({point.value, tangents}));
  return {Select(pair, 0), Select(pair, 1)};
}

Expr ForwardMode::TangentFunction(const Expr& function, const Mask& inputs, const Mask& outputs) {
  std::tuple key(function, inputs, outputs);
  if (const auto made = tangent_functions_.find(key); made != tangent_functions_.end())
    return made->second;
  const Lambda& original = *function.As<Lambda>();
  const Type pair = Type::Struct(
      {original.parameter->type(), Strong(Selected(*original.parameter, inputs).type())});
  Builder builder;
  const Expr lambda = builder.Function(Builder::ScopeKind::kLocal, pair, [&](const Expr& argument) {
    return Pass(*this, builder, function, inputs, outputs).Emit(argument);
  });
  const Expr shared = MakeMemoizedFunction(original.name + "_jvp", Normalize(lambda));
  tangent_functions_.emplace(std::move(key), shared);
  return shared;
}

}  // namespace tributary::ir

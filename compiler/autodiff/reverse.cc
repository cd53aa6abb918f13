#include "compiler/autodiff/reverse.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <span>
#include <utility>

#include "base/error.h"
#include "compiler/autodiff/presence.h"
#include "compiler/autodiff/slices.h"
#include "compiler/ir/assignability.h"
#include "compiler/ir/checkpoint.h"
#include "compiler/ir/traced_values.h"
#include "compiler/passes/rewriter.h"
#include "tensor/autograd/derivative.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"

namespace tributary::ir {
namespace {

Expr Add(Builder& builder, const Expr& a, const Expr& b);

Expr AddLists(Builder& builder, const Expr& a, const Expr& b) {
  const Type list = Join(a.type(), b.type()).value();
  const Expr unused = PlaceholderOf(list.member());
  const auto has_more = [&](const Expr& state, int side) {
    return Length(builder, Select(state, side)) > 0;
  };
  const Expr last = builder.Loop(
      Type::Struct({list, list, list}), MakeStruct({a, b, MakeEmptyList(list)}),
      [&](const Expr& state) {
        const Tensor left = has_more(state, 0);
        return ToExpr(left & has_more(state, 1));
      },
      [&](const Expr& state) {
        const auto [x, xs] = Pop(builder, Select(state, 0), unused);
        const auto [y, ys] = Pop(builder, Select(state, 1), unused);
        return MakeStruct({xs, ys, Push(builder, Select(state, 2), Add(builder, x, y))});
      });
  const Expr longer = builder.Branch(
      has_more(last, 0), [&] { return Select(last, 0); }, [&] { return Select(last, 1); });
  return PushAll(builder, Select(last, 2), longer);
}

Expr Add(Builder& builder, const Expr& a, const Expr& b) {
  std::vector<Expr> sums = Leaves(a);
  const std::vector<Expr> others = Leaves(b);
  for (size_t i = 0; i < sums.size(); ++i) {
    if (!IsDifferentiable(sums[i].type())) continue;
    sums[i] = sums[i].type().is_list() ? AddLists(builder, sums[i], others[i])
                                       : ToExpr(ToTensor(sums[i]) + ToTensor(others[i]));
  }
  return Assemble(a.type(), sums);
}

// If `call` picks a part of an array, adds `g` to that part of `whole`, the array's cotangent. The
// op's own rule would take work for the whole array, for each part.
std::optional<Expr> AddToPart(const OpCall& call, const Tensors& operands, const Expr& whole,
                              const Expr& g) {
  const auto indices_read = call.op->primitive->indices_read;
  if (indices_read == nullptr || whole.type().has_secret() || g.type().has_secret() ||
      call.operands[1].type().has_secret()) {
    return std::nullopt;
  }
  const Tensor indices = indices_read(operands, call.attributes);
  const auto axis = static_cast<int>(std::get<int64_t>(call.attributes[0]));
  return ToExpr(Scatter(ToTensor(whole), indices, ToTensor(g), axis, true));
}

// Whether an element-wise op takes an active operand in a way that no linear function would.
bool IsNonlinear(const OpCall& call, const Activity& activity) {
  if (!call.op->primitive->span) return false;
  const auto is_active = [&](const Expr& operand) { return activity.IsActive(operand); };
  switch (call.op->primitive->traits.linearity) {
    case Linearity::kLinear:
    case Linearity::kGuard:
      return false;
    case Linearity::kBilinear:
      return std::ranges::all_of(call.operands, is_active);
    case Linearity::kLinearInFirst:
      return is_active(call.operands[1]);
    case Linearity::kNonlinear:
      break;
  }
  return std::ranges::any_of(call.operands, is_active);
}

bool IsProductOfLayer(const Expr& value) {
  const auto* call = value.As<OpCall>();
  const RowRule rule = call != nullptr ? call->op->primitive->traits.rows : RowRule::kMixes;
  return rule == RowRule::kConvolve ||
         (rule == RowRule::kMatmul && value.type().spec().rank() == 2);
}

// Returns equal values, on which a builder emits an op again although it has the op's result. A
// secret is left out, since computing on it again would take rounds of messages.
Expr Distinct(const Expr& values) {
  std::vector<Expr> leaves = Leaves(values);
  for (Expr& leaf : leaves) {
    if (leaf.As<Reference>() && leaf.type().is_tensor() && IsDifferentiable(leaf.type()) &&
        !leaf.type().has_secret())
      leaf = ToExpr(Apply("ops.distinct", {ToTensor(leaf)}));
  }
  return Assemble(values.type(), leaves);
}

// Catches the usual ways for a rule to have no transpose. `at_zero` is what it gives for zeros.
void RequireLinear(const Expr& rule, const Activity& activity, const Expr& at_zero) {
  const std::string message =
      "the tangent of a custom_jvp rule must be linear in the tangents that it is given";
  Visit(rule, [&](const Expr& node) {
    if (node.As<OpCall>() && IsNonlinear(*node.As<OpCall>(), activity)) {
      throw Error("no-derivative", message)
          .At(node.location())
          .Help("to clip or reshape a gradient, use tb.grad_hook or tb.custom_vjp");
    }
  });
  for (const Expr& leaf : Leaves(at_zero)) {
    if (IsDifferentiable(leaf.type())) Ensure(LogicalNot(Abs(ToTensor(leaf)) > 0), message);
  }
}

}  // namespace

// Works on the variables of the function being differentiated. Rewrite gives what each stands for
// in the emitted code.
class Vjp::Pass : private Rewriter {
 public:
  Pass(Builder& builder, Expr lambda, const Expr& argument, Mask outputs, Dependencies none = {})
      : Rewriter(builder),
        lambda_(std::move(lambda)),
        outputs_(std::move(outputs)),
        activity_(lambda_, Mask(Leaves(argument).size(), true), outputs_, none) {
    Bind(parameter(), argument);
    Forward(lambda_);
    result_ = Rewrite(ResultOf(lambda_));
    repeating_ = true;
  }

  const Expr& result() const { return *result_; }

  Expr PullBack(const Tensors& seeds) {
    Cotangents cotangents;
    const std::vector<Expr> results = Leaves(Selected(ResultOf(lambda_), outputs_));
    for (size_t i = 0; i < results.size(); ++i) {
      if (seeds[i].defined()) Accumulate(results[i], ToExpr(Strong(seeds[i])), cotangents);
    }
    Backward(lambda_, cotangents);
    return Collect(parameter(), cotangents);
  }

 private:
  struct Cotangent {
    Expr value;
    Tensor present;
  };
  // The cotangent of each variable. A variable that has no entry has a cotangent of zero.
  using Cotangents = ExprMap<Cotangent>;

  const Expr& parameter() const { return ParameterOf(lambda_); }

  Expr OnIntrinsic(IntrinsicId id, const Expr& argument, const std::string& name) override {
    if (repeating_ && HasTrait(id, ir::trait::kHasEffect)) return MakeStruct({});
    return Rewriter::OnIntrinsic(id, argument, name);
  }

  void Forward(const Expr& lambda) {
    for (const auto& [pattern, value] : BindingsOf(lambda)) {
      if (value.As<OpCall>() && saved_.contains(value)) {
        Bind(pattern, Distinct(saved_.at(value)));
        continue;
      }
      const std::optional<IntrinsicId> id = CalledIntrinsic(value);
      const auto record = value.As<While>()                ? &Pass::RecordLoop
                          : id == IntrinsicId::kCustom     ? &Pass::RecordRule
                          : id == IntrinsicId::kCheckpoint ? &Pass::RecordCheckpoint
                                                           : nullptr;
      if (record == nullptr || !activity_.AnyActive(pattern)) {
        Bind(pattern, Rewrite(value));
        continue;
      }
      const auto at = builder().At(value.location());
      Bind(pattern, Located(value.location(), [&] { return (this->*record)(value); }));
    }
  }

  Expr RecordCheckpoint(const Expr& value) {
    const Checkpoint checkpoint = Checkpoint::Of(ArgumentOf(value));
    Expr result = Inline(checkpoint.function);
    for (const Binding& inner : BindingsOf(checkpoint.function)) {
      if (checkpoint.keeps_products && IsProductOfLayer(inner.value))
        saved_.insert_or_assign(inner.value, Rewrite(inner.pattern));
    }
    return result;
  }

  // A custom_jvp rule is linear in its tangents, so differentiating it in reverse mode, at any
  // point, gives its transpose.
  Expr RecordRule(const Expr& value) {
    const CustomCall call = CustomCall::Of(ArgumentOf(value));
    activity_.CheckCovered(call);
    const Expr argument = Rewrite(call.argument);
    if (call.forward) {
      const Expr pair = Inline(*call.forward, argument);
      saved_.insert_or_assign(value, Select(pair, 1));
      return Select(pair, 0);
    }
    const Expr zeros = ZeroDerivative(argument);
    const Expr linear = builder().Function(
        Builder::ScopeKind::kInline, zeros.type(),
        [&](const Expr& tangents) { return Inline(*call.jvp, MakeStruct({argument, tangents})); });
    const size_t count = Leaves(value.type()).size();
    Mask tangents(count, false);
    tangents.resize(2 * count, true);
    const Vjp& transpose =
        *(transposes_[value] = std::make_unique<Vjp>(builder(), linear, zeros, tangents));
    RequireLinear(transpose.pass_->lambda_, transpose.pass_->activity_,
                  Select(transpose.result(), 1));
    return Select(transpose.result(), 0);
  }

  Expr RecordLoop(const Expr& value) {
    const While& loop = *value.As<While>();
    const Type history = Type::Stack(value.type());
    const Expr last = builder().Loop(
        Type::Struct({value.type(), history}),
        MakeStruct({MatchWeakness(Rewrite(loop.initial), value.type()), MakeEmptyList(history)}),
        [&](const Expr& state) { return Inline(loop.condition, Select(state, 0)); },
        [&](const Expr& state) {
          const Expr pushed = Push(builder(), Select(state, 1), Select(state, 0));
          return MakeStruct(
              {MatchWeakness(Inline(loop.body, Select(state, 0)), value.type()), pushed});
        });
    saved_.insert_or_assign(value, Select(last, 1));
    return Select(last, 0);
  }

  // Adds each leaf of `g` to the cotangent of that leaf of `variables`. If `present` is empty, all
  // leaves are present.
  void Accumulate(const Expr& variables, const Expr& g, Cotangents& cotangents,
                  std::span<const Tensor> present = {}) {
    const std::vector<Expr> targets = Leaves(variables);
    const std::vector<Expr> terms = Leaves(g);
    for (size_t i = 0; i < targets.size(); ++i) {
      if (!activity_.IsActive(targets[i])) continue;
      const Tensor flag = present.empty() ? Tensor::Bool(true) : present[i];
      const auto [found, is_first] = cotangents.try_emplace(targets[i], Cotangent{terms[i], flag});
      Cotangent& sum = found->second;
      if (!is_first) sum = {Add(builder(), sum.value, terms[i]), EitherPresent(sum.present, flag)};
    }
  }

  static Tensors Presence(const Expr& variables, const Cotangents& cotangents) {
    Tensors present;
    for (const Expr& leaf : Leaves(variables)) {
      const auto found = cotangents.find(leaf);
      present.push_back(found == cotangents.end() ? Tensor::Bool(false) : found->second.present);
    }
    return present;
  }

  // The cotangents of `variables`, with zeros spelled out and each as static as its variable.
  Expr Collect(const Expr& variables, const Cotangents& cotangents) {
    std::vector<Expr> leaves = Leaves(variables);
    for (Expr& leaf : leaves) {
      const auto found = cotangents.find(leaf);
      if (found == cotangents.end()) {
        leaf = ZeroDerivative(Rewrite(leaf));
      } else if (leaf.type().is_tensor() &&
                 !IsAssignable(Strong(leaf.type()), found->second.value.type())) {
        leaf = ToExpr(ExpectShape(ToTensor(found->second.value), ShapeOf(ToTensor(Rewrite(leaf)))));
      } else {
        leaf = found->second.value;
      }
    }
    return Assemble(variables.type(), leaves);
  }

  void Backward(const Expr& lambda, Cotangents& cotangents) {
    const ExprMap<Slicing> slicings = FindSlicings(BindingsOf(lambda));
    // The slices of a Slicing wait for the one that is bound first.
    ExprSet waiting;
    for (const auto& [first, slicing] : slicings) {
      for (const Binding* const slice : slicing.slices) waiting.insert(slice->pattern);
    }
    for (const Binding& binding : std::views::reverse(BindingsOf(lambda))) {
      if (!waiting.contains(binding.pattern)) {
        Through(binding, cotangents);
      } else if (const auto slicing = slicings.find(binding.pattern); slicing != slicings.end()) {
        ThroughSlices(slicing->second, cotangents);
      }
    }
  }

  void ThroughSlices(const Slicing& slicing, Cotangents& cotangents) {
    Tensors parts;
    for (const Binding* const slice : slicing.slices) {
      const auto g = cotangents.find(slice->pattern);
      if (g != cotangents.end() && IsCertain(g->second.present))
        parts.push_back(ToTensor(g->second.value));
    }
    if (parts.size() < slicing.slices.size()) {
      for (const Binding* const slice : slicing.slices) Through(*slice, cotangents);
      return;
    }
    const Location& location = slicing.slices[0]->value.location();
    const auto at = builder().At(location);
    Located(location,
            [&] { Accumulate(slicing.whole, ToExpr(Concat(parts, slicing.axis)), cotangents); });
  }

  void Through(const Binding& binding, Cotangents& cotangents) {
    const auto has_cotangent = [&](const Expr& leaf) { return cotangents.contains(leaf); };
    if (std::ranges::none_of(Leaves(binding.pattern), has_cotangent)) return;
    for (const Expr& leaf : Leaves(binding.pattern)) {
      if (has_cotangent(leaf)) builder().SuggestDerivative(cotangents.at(leaf).value, leaf);
    }
    const auto at = builder().At(binding.value.location());
    Located(binding.value.location(), [&] {
      if (binding.value.As<OpCall>()) return ThroughOp(binding, cotangents);
      if (binding.value.As<If>()) return ThroughBranch(binding, cotangents);
      if (binding.value.As<While>()) return ThroughLoop(binding, cotangents);
      if (CalledIntrinsic(binding.value) == IntrinsicId::kCustom)
        return ThroughRule(binding, cotangents);
      if (CalledIntrinsic(binding.value) == IntrinsicId::kCheckpoint)
        return ThroughCheckpoint(binding, cotangents);
      ThroughList(binding, cotangents);
    });
  }

  void ThroughOp(const Binding& binding, Cotangents& cotangents) {
    const OpCall& call = *binding.value.As<OpCall>();
    Tensors operands;
    for (const Expr& operand : call.operands) operands.push_back(ToTensor(Rewrite(operand)));
    const Tensor result = ToTensor(Rewrite(binding.pattern));
    const auto [g, present] = cotangents.at(binding.pattern);
    if (const auto whole = cotangents.find(call.operands[0]);
        whole != cotangents.end() && IsCertain(present)) {
      if (const std::optional<Expr> sum = AddToPart(call, operands, whole->second.value, g)) {
        whole->second = {*sum, present};
        return;
      }
    }
    for (int i = 0; i < std::ssize(operands); ++i) {
      if (!activity_.IsActive(call.operands[i])) continue;
      const Tensor term =
          tributary::PullBack(*call.op, {operands, call.attributes, result}, i, ToTensor(g));
      // A choice by a Python boolean, such as IfPresent makes, is a branch.
      const bool is_arm = call.op->primitive->traits.selects && operands[0].weak();
      const Tensor reaches = is_arm ? present & Equal(operands[0], Tensor::Bool(i == 1)) : present;
      Accumulate(call.operands[i], ToExpr(IfPresent(present, term)), cotangents, {&reaches, 1});
    }
  }

  void ThroughBranch(const Binding& binding, Cotangents& cotangents) {
    const If& branch = *binding.value.As<If>();
    const Expr captures = MakeStruct(activity_.Captures(binding.value));
    const std::vector<Expr> targets = Leaves(binding.pattern);
    const auto through = [&](const Expr& arm) {
      Forward(arm);
      Cotangents inner;
      const std::vector<Expr> results = Leaves(ResultOf(arm));
      for (size_t i = 0; i < targets.size(); ++i) {
        const auto g = cotangents.find(targets[i]);
        if (g != cotangents.end())
          Accumulate(results[i], g->second.value, inner, {&g->second.present, 1});
      }
      Backward(arm, inner);
      return Flagged{Collect(captures, inner), Presence(captures, inner)};
    };
    const auto [terms, present] = FlaggedBranch(
        builder(), ToTensor(Rewrite(branch.condition)), [&] { return through(branch.then_branch); },
        [&] { return through(branch.else_branch); });
    Accumulate(captures, terms, cotangents, present);
  }

  void ThroughLoop(const Binding& binding, Cotangents& cotangents) {
    const While& loop = *binding.value.As<While>();
    const Expr& state = ParameterOf(loop.body);
    const auto active = [mask = activity_.ActiveLeaves(state)](const Expr& like_state) {
      return Selected(like_state, mask);
    };
    const Expr captures = MakeStruct(activity_.Captures(loop.body));
    const Expr history = saved_.at(binding.value);
    const Expr initial = Rewrite(loop.initial);
    // What is carried backward is the history, and the cotangents of the state and the captures.
    const auto carry = [&](const Expr& saved, const Expr& like_state, const Cotangents& known) {
      const Expr variables = MakeStruct({active(like_state), captures});
      return Flagged{MakeStruct({saved, Collect(variables, known)}), Presence(variables, known)};
    };
    const auto receive = [&](const Flagged& carried, const Expr& like_state, Cotangents& known) {
      Accumulate(MakeStruct({active(like_state), captures}), Select(carried.value, 1), known,
                 carried.present);
    };
    Cotangents of_results;
    for (const Expr& leaf : Leaves(binding.pattern)) {
      if (const auto g = cotangents.find(leaf); g != cotangents.end()) of_results.insert(*g);
    }
    const Flagged first = FlaggedLoop(
        builder(),
        Strong(Type::Struct({history.type(), MakeStruct({active(state), captures}).type()})),
        carry(history, binding.pattern, of_results),
        [&](const Expr& carried) { return ToExpr(Length(builder(), Select(carried, 0)) > 0); },
        [&](const Flagged& carried) {
          const auto [saved, earlier] = Pop(builder(), Select(carried.value, 0), initial);
          Bind(state, saved);
          Forward(loop.body);
          Cotangents inner;
          receive(carried, ResultOf(loop.body), inner);
          Backward(loop.body, inner);
          return carry(earlier, state, inner);
        });
    receive(first, loop.initial, cotangents);
  }

  void ThroughCheckpoint(const Binding& binding, Cotangents& cotangents) {
    const Expr function = Checkpoint::Of(ArgumentOf(binding.value)).function;
    const Expr captures = MakeStruct(FreeVariables(function));
    const Expr before = Rewrite(captures);
    Bind(captures, Distinct(before));
    Forward(function);
    const std::vector<Expr> results = Leaves(ResultOf(function));
    size_t i = 0;
    for (const Expr& target : Leaves(binding.pattern)) {
      if (const auto found = cotangents.find(target); found != cotangents.end()) {
        const Cotangent g = found->second;
        Accumulate(results[i], g.value, cotangents, {&g.present, 1});
      }
      ++i;
    }
    Backward(function, cotangents);
    Bind(captures, before);
  }

  void ThroughRule(const Binding& binding, Cotangents& cotangents) {
    const CustomCall call = CustomCall::Of(ArgumentOf(binding.value));
    const Expr g = Collect(binding.pattern, cotangents);
    if (!call.backward) {
      Tensors seeds;
      for (const Expr& leaf : Leaves(g)) seeds.push_back(ToTensor(leaf));
      return Accumulate(call.argument, transposes_.at(binding.value)->PullBack(seeds), cotangents);
    }
    // The backward rule runs here for the first time, so its prints are kept.
    const absl::Cleanup resume = [this] { repeating_ = true; };
    repeating_ = false;
    const Expr given = MakeStruct({Rewrite(call.argument), saved_.at(binding.value), g});
    Accumulate(call.argument, Inline(*call.backward, given), cotangents);
  }

  // Push and pop are each other's transpose.
  void ThroughList(const Binding& binding, Cotangents& cotangents) {
    const Expr list = Select(ArgumentOf(binding.value), 0);
    const Expr element = Select(ArgumentOf(binding.value), 1);
    const Expr g = Collect(binding.pattern, cotangents);
    if (CalledIntrinsic(binding.value) == IntrinsicId::kPop) {
      return Accumulate(list, Push(builder(), Select(g, 1), Select(g, 0)), cotangents);
    }
    const auto [of_element, of_list] = Pop(builder(), g, ZeroDerivative(Rewrite(element)));
    Accumulate(element, of_element, cotangents);
    Accumulate(list, of_list, cotangents);
  }

  const Expr lambda_;
  const Mask outputs_;
  const Activity activity_;
  std::optional<Expr> result_;
  // The history of each loop, what each forward rule keeps, and the products that checkpoints keep.
  ExprMap<Expr> saved_;
  ExprMap<std::unique_ptr<Vjp>> transposes_;  // By call of a custom_jvp.
  bool repeating_ = false;
};

Vjp::Vjp(Builder& builder, const Expr& lambda, const Expr& argument, const Mask& outputs)
    : pass_(std::make_unique<Pass>(
          builder,
          Normalize(lambda,
                    {.memoized_functions = false, .custom_rules = true, .checkpoints = true}),
          argument, outputs)) {}
Vjp::~Vjp() = default;

const Expr& Vjp::result() const { return pass_->result(); }

Expr Vjp::PullBack(const Tensors& cotangents) { return pass_->PullBack(cotangents); }

}  // namespace tributary::ir

#include "compiler/batching/vectorize.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "compiler/batching/variation.h"
#include "compiler/ir/checkpoint.h"
#include "compiler/ir/list_loops.h"
#include "compiler/ir/traced_values.h"
#include "compiler/passes/rewriter.h"
#include "tensor/core_functions.h"
#include "tensor/ops/batching.h"

namespace tributary::ir {
namespace {

// Up to this many bindings, running both arms of a branch costs less than dividing the batch.
constexpr int64_t kShortBranch = 32;

bool CanRunBothArms(const Expr& branch) {
  const Node& node = branch.node();
  return !node.can_fail && !node.has_effect && node.operations <= kShortBranch &&
         !Contains(branch, [](const Expr& part) {
           const auto* const call = part.As<OpCall>();
           return part.As<While>() || (call != nullptr && call->op->primitive->indices_read);
         });
}

// Works on the variables of the function being mapped. Rewrite gives what a shared one stands for
// in the emitted code.
class Pass : private Rewriter {
 public:
  Pass(Builder& builder, Expr lambda, const Variations& parameter, Tensor size)
      : Rewriter(builder),
        lambda_(std::move(lambda)),
        variation_(lambda_, parameter),
        size_(std::move(size)) {}

  Vectorized Emit(const Expr& argument) {
    Define(ParameterOf(lambda_), argument);
    Vectorized emitted{Run(lambda_, variation_.Of(ResultOf(lambda_)))};
    for (const Expr& leaf : Leaves(ResultOf(lambda_))) emitted.is_mapped.push_back(IsMapped(leaf));
    return emitted;
  }

 private:
  using Next = Variations::const_iterator;

  bool IsMapped(const Expr& atom) const { return Most(variation_.Of(atom)) != Varies::kNot; }

  void Define(const Expr& pattern, const Expr& value) {
    const std::vector<Expr> values = Leaves(value);
    size_t i = 0;
    for (const Expr& variable : Leaves(pattern)) {
      if (IsMapped(variable)) {
        builder().Suggest(values[i], variable.As<Reference>()->name);
        mapped_.insert_or_assign(variable, values[i++]);
      } else {
        Bind(variable, values[i++]);
      }
    }
  }

  Expr ValueOf(const Expr& leaf) { return IsMapped(leaf) ? mapped_.at(leaf) : Rewrite(leaf); }

  Type BatchedType(const Type& type, Next& next) const {
    return MapLeaves(type, [&](const Type& leaf) {
      if (leaf.is_list()) return leaf.WithChildren({BatchedType(leaf.member(), next)});
      if (*next++ == Varies::kNot) return leaf;
      TensorSpec spec = Strong(leaf).spec();
      spec.dims.insert(spec.dims.begin(), size_.is_dense() ? size_.As<int64_t>() : kUnknown);
      return Type::Tensor(spec);
    });
  }
  Type BatchedType(const Type& type, const Variations& variations) const {
    auto next = variations.begin();
    return BatchedType(type, next);
  }

  // Gives a batch axis to those arrays of `value` that lack one in `from`, and have one in `to`.
  Expr Widened(const Expr& value, Next from, Next to) {
    std::vector<Expr> leaves = Leaves(value);
    for (Expr& leaf : leaves) {
      const auto count = static_cast<int64_t>(ArrayCount(leaf.type()));
      Variations added;
      for (int64_t i = 0; i < count; ++i)
        added.push_back(from[i] == Varies::kNot ? to[i] : Varies::kNot);
      if (Most(added) != Varies::kNot) {
        leaf = leaf.type().is_tensor()
                   ? ToExpr(Repeated(ToTensor(leaf), size_))
                   : MapList(builder(), leaf, BatchedType(leaf.type(), added),
                             [&](const Expr& element) { return Widened(element, from, to); });
      }
      from += count;
      to += count;
    }
    return Assemble(value.type(), leaves);
  }

  // Returns what `atom` stands for, with a batch axis wherever `wanted` varies.
  Expr ValueAs(const Expr& atom, const Variations& wanted) {
    std::vector<Expr> leaves = Leaves(atom);
    for (Expr& leaf : leaves) leaf = ValueOf(leaf);
    const Variations own = variation_.Of(atom);
    return Widened(Assemble(atom.type(), leaves), own.begin(), wanted.begin());
  }

  Expr Run(const Expr& lambda, const Variations& wanted) {
    const std::span<const Binding> bindings = BindingsOf(lambda);
    std::vector<Binding> waiting;
    for (size_t i = 0; i < bindings.size(); ++i) {
      const Binding& binding = bindings[i];
      const auto at = builder().At(binding.value.location());
      Located(binding.value.location(), [&] {
        if (variation_.IsLooped(binding)) {
          waiting.push_back(binding);
        } else {
          Step(binding);
        }
        if (!variation_.EndsLoop(binding)) return;
        const std::span<const Binding> later = bindings.subspan(i + 1);
        ForEachElement(std::exchange(waiting, {}),
                       FreeVariables(MakeBlock({later.begin(), later.end()}, ResultOf(lambda))));
      });
    }
    return ValueAs(ResultOf(lambda), wanted);
  }

  std::vector<Expr> MappedAmong(std::vector<Expr> variables) const {
    std::erase_if(variables, [this](const Expr& variable) { return !IsMapped(variable); });
    return variables;
  }

  void Step(const Binding& binding) {
    const auto& [pattern, value] = binding;
    if (MappedAmong(FreeVariables(value)).empty()) return Bind(pattern, Rewrite(value));
    if (value.As<OpCall>()) return ThroughOp(binding);
    const Variations wanted = variation_.Of(pattern);
    if (value.As<If>()) return Define(pattern, ThroughBranch(value, wanted));
    if (value.As<While>()) return Define(pattern, ThroughLoop(value, wanted));
    const IntrinsicId id = *CalledIntrinsic(value);
    const Expr& argument = ArgumentOf(value);
    if (id == IntrinsicId::kCheckpoint) {
      Checkpoint checkpoint = Checkpoint::Of(argument);
      checkpoint.function = builder().Function(Builder::ScopeKind::kInline,
                                               [&] { return Run(checkpoint.function, wanted); });
      return Define(pattern, builder().Call(id, checkpoint.ToStruct()));
    }
    if (id == IntrinsicId::kLength) return Define(pattern, builder().Call(id, ValueOf(argument)));
    // The result of a push or a pop starts with the variations of an element.
    const Expr list = ValueAs(Select(argument, 0), wanted);
    Define(pattern, builder().Call(id, MakeStruct({list, ValueAs(Select(argument, 1), wanted)})));
  }

  void ThroughOp(const Binding& binding) {
    const OpCall& call = *binding.value.As<OpCall>();
    Tensors operands;
    std::vector<bool> is_mapped;
    for (const Expr& operand : call.operands) {
      operands.push_back(ToTensor(ValueOf(operand)));
      is_mapped.push_back(IsMapped(operand));
    }
    const Batching rule = call.op->primitive->batching;
    const int rank = binding.value.type().spec().rank();
    const Tensor result =
        rule ? rule({*call.op, operands, is_mapped, call.attributes, size_, rank}) : Tensor();
    if (!result.defined()) return ForEachElement({binding}, {binding.pattern});
    Define(binding.pattern, AsStaticAs(binding.pattern, result));
  }

  // A rule may lose sizes that were known for one element, and that a loop's state must keep.
  Expr AsStaticAs(const Expr& variable, const Tensor& x) {
    if (!IsMapped(variable)) return ToExpr(x);
    const Dims known = BatchedType(variable.type(), {Varies::kInValue}).spec().dims;
    const auto covers = [](int64_t dim, int64_t own) { return dim == kUnknown || own == dim; };
    if (std::ranges::equal(known, x.dims(), covers)) return ToExpr(x);
    Shape shape = ShapeOf(x);
    for (size_t i = 0; i < known.size(); ++i) {
      if (known[i] != kUnknown) shape[i] = known[i];
    }
    return ToExpr(ExpectShape(x, shape));
  }

  // Runs `bindings` once for each element, and stacks those of their variables that are `needed`.
  void ForEachElement(const std::vector<Binding>& bindings, const std::vector<Expr>& needed) {
    const ExprSet is_needed(needed.begin(), needed.end());
    std::vector<Expr> variables;
    for (const Binding& binding : bindings) {
      for (const Expr& variable : Leaves(binding.pattern)) {
        if (is_needed.contains(variable)) variables.push_back(variable);
      }
    }
    const Expr outputs = MakeStruct(variables);
    const Expr initial = MakeStruct({ToExpr(0), MakeEmptyList(Type::Stack(outputs.type()))});
    const Expr last = builder().Loop(
        initial.type(), initial,
        [&](const Expr& state) { return ToExpr(ToTensor(Select(state, 0)) < size_); },
        [&](const Expr& state) {
          const Tensor index = ToTensor(Select(state, 0));
          for (const Expr& input : MappedAmong(FreeVariables(bindings)))
            Bind(input, ToExpr(Take(ToTensor(mapped_.at(input)), index, 0)));
          for (const auto& [pattern, value] : bindings) Bind(pattern, Rewrite(value));
          return MakeStruct(
              {ToExpr(index + 1), Push(builder(), Select(state, 1), Rewrite(outputs))});
        });
    if (!variables.empty()) Define(outputs, StackList(builder(), Select(last, 1), size_));
  }

  // Emits `body` for the elements at `chosen` alone. `user` has the variables that it reads.
  Expr Among(const Tensor& chosen, const Expr& user, Builder::Thunk body) {
    std::vector<Binding> outer;
    for (const Expr& variable : MappedAmong(FreeVariables(user))) {
      Expr& value = mapped_.at(variable);
      outer.push_back({variable, std::exchange(value, ToExpr(Take(ToTensor(value), chosen, 0)))});
    }
    const Tensor size = std::exchange(size_, Dim(chosen, 0));
    Expr result = body();
    size_ = size;
    for (const auto& [variable, value] : outer) mapped_.at(variable) = value;
    return result;
  }

  Expr ThroughBranch(const Expr& value, const Variations& wanted) {
    const If& branch = *value.As<If>();
    const Tensor condition = ToTensor(ValueOf(branch.condition));
    if (!IsMapped(branch.condition)) {
      return builder().Branch(
          condition, [&] { return Run(branch.then_branch, wanted); },
          [&] { return Run(branch.else_branch, wanted); });
    }
    // The arm that an element does not take could give its derivative a NaN.
    if (builder().derivatives() == 0 && CanRunBothArms(value)) {
      const Expr first = Run(branch.then_branch, wanted);
      return MapTensors(first, Run(branch.else_branch, wanted),
                        [&](const Tensor& a, const Tensor& b) {
                          return Where(ExtendedTo(condition, a.rank()), a, b);
                        });
    }
    const auto arm = [&](const Tensor& chosen, const Expr& code) {
      return builder().Branch(
          Dim(chosen, 0) > 0,
          [&] { return Among(chosen, code, [&] { return Run(code, wanted); }); },
          [&] {
            return MapTensors(PlaceholderOf(value.type()),
                              [](const Tensor& x) { return Repeated(x, 0); });
          });
    };
    const Tensor yes = TruePositions(condition), no = TruePositions(~condition);
    const Expr first = arm(yes, branch.then_branch);
    const Expr second = arm(no, branch.else_branch);
    if (wanted.empty()) return first;
    const Tensor places = Scatter(Iota(size_), Concat({yes, no}), Iota(size_), 0, false);
    return MapTensors(first, second, [&](const Tensor& a, const Tensor& b) {
      return Take(Concat({a, b}), places, 0);
    });
  }

  Expr ThroughLoop(const Expr& value, const Variations& wanted) {
    const While& loop = *value.As<While>();
    const Type type = BatchedType(value.type(), wanted);
    const Expr initial = MatchWeakness(ValueAs(loop.initial, wanted), type);
    const auto test = [&](const Expr& state) {
      Define(ParameterOf(loop.condition), state);
      return Run(loop.condition, variation_.Of(ResultOf(loop.condition)));
    };
    const auto step = [&](const Expr& state) {
      Define(ParameterOf(loop.body), state);
      return MatchWeakness(Run(loop.body, wanted), type);
    };
    if (!IsMapped(ResultOf(loop.condition))) return builder().Loop(type, initial, test, step);

    // The state also has the positions of the elements that are still in the loop.
    const Expr start = MakeStruct({initial, ToExpr(TruePositions(ToTensor(test(initial))))});
    const Expr last = builder().Loop(
        Type::Struct({type, Type::Tensor({DType::kInt64, {kUnknown}})}), start,
        [&](const Expr& both) { return ToExpr(Dim(ToTensor(Select(both, 1)), 0) > 0); },
        [&](const Expr& both) {
          const Tensor running = ToTensor(Select(both, 1));
          return Among(running, MakeStruct({loop.condition, loop.body}), [&] {
            const Expr next = step(
                MapTensors(Select(both, 0), [&](const Tensor& x) { return Take(x, running, 0); }));
            const Expr all = MapTensors(
                Select(both, 0), next,
                [&](const Tensor& x, const Tensor& y) { return Scatter(x, running, y, 0, false); });
            return MakeStruct({all, ToExpr(Take(running, TruePositions(ToTensor(test(next))), 0))});
          });
        });
    return Select(last, 0);
  }

  const Expr lambda_;
  const Variation variation_;
  Tensor size_;
  // What each variable that varies stands for, with its batch axis.
  ExprMap<Expr> mapped_;
};

}  // namespace

Vectorized Vectorize(Builder& builder, const Expr& lambda, const Expr& argument,
                     const Tensor& size) {
  const bool keeps = builder.derivatives() > 0;
  const Kept kept{.memoized_functions = false, .custom_rules = keeps, .checkpoints = keeps};
  Variations parameter;
  for (const Type& leaf : Leaves(argument.type()))
    parameter.push_back(leaf.spec().ragged_depth > 0 ? Varies::kInShape : Varies::kInValue);
  return Pass(builder, Normalize(lambda, kept), parameter, size).Emit(argument);
}

}  // namespace tributary::ir

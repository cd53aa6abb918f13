#include "compiler/ir/traced_values.h"

#include "tensor/core_functions.h"

namespace tributary::ir {

Expr PlaceholderOf(const Type& type) {
  std::vector<Expr> leaves;
  for (const Type& leaf : Leaves(type)) {
    leaves.push_back(leaf.is_list() ? MakeEmptyList(leaf) : ToExpr(Placeholder(leaf.spec())));
  }
  return Assemble(type, leaves);
}

Expr ZeroDerivative(const Expr& value) {
  std::vector<Expr> leaves = Leaves(value);
  for (Expr& leaf : leaves) {
    if (leaf.type().is_list()) {
      leaf = MakeEmptyList(leaf.type());
    } else if (IsFloating(leaf.type().spec().dtype)) {
      leaf = ToExpr(ZerosLike(ToTensor(leaf)));
    }
  }
  return Assemble(value.type(), leaves);
}

Expr MapTensors(const Expr& value, absl::FunctionRef<Tensor(const Tensor&)> apply) {
  return MapTensors(value, value, [apply](const Tensor& x, const Tensor&) { return apply(x); });
}

Expr MapTensors(const Expr& a, const Expr& b,
                absl::FunctionRef<Tensor(const Tensor&, const Tensor&)> apply) {
  std::vector<Expr> leaves = Leaves(a);
  const std::vector<Expr> others = Leaves(b);
  for (size_t i = 0; i < leaves.size(); ++i) {
    leaves[i] = ToExpr(apply(ToTensor(leaves[i]), ToTensor(others[i])));
  }
  return Assemble(a.type(), leaves);
}

Expr MatchWeakness(const Expr& value, const Type& type) {
  std::vector<Expr> leaves = Leaves(value);
  const std::vector<Type> wanted = Leaves(type);
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (!wanted[i].is_tensor() || leaves[i].type().spec().weak == wanted[i].spec().weak) continue;
    leaves[i] = ToExpr(Cast(ToTensor(leaves[i]), wanted[i].spec().dtype, wanted[i].spec().weak));
  }
  return Assemble(type, leaves);
}

void Require(Builder& builder, const Tensor& condition, const std::string& message) {
  builder.Branch(
      condition, [] { return MakeStruct({}); },
      [&] { return builder.Call(IntrinsicId::kFail, ToExpr(Text(message))); });
}

Tensor Length(Builder& builder, const Expr& list) {
  return ToTensor(builder.Call(IntrinsicId::kLength, list));
}

Expr Push(Builder& builder, const Expr& list, const Expr& element) {
  return builder.Call(IntrinsicId::kPush, MakeStruct({list, element}));
}

std::pair<Expr, Expr> Pop(Builder& builder, const Expr& list, const Expr& fallback) {
  const Expr popped = builder.Call(IntrinsicId::kPop, MakeStruct({list, fallback}));
  return {Select(popped, 0), Select(popped, 1)};
}

Expr PushAll(Builder& builder, const Expr& from, const Expr& onto) {
  const Expr initial = MakeStruct({from, onto});
  const Expr unused = PlaceholderOf(from.type().member());
  const Expr last = builder.Loop(
      initial.type(), initial,
      [&](const Expr& state) { return ToExpr(Length(builder, Select(state, 0)) > 0); },
      [&](const Expr& state) {
        const auto [element, rest] = Pop(builder, Select(state, 0), unused);
        return MakeStruct({rest, Push(builder, Select(state, 1), element)});
      });
  return Select(last, 1);
}

}  // namespace tributary::ir

#include "compiler/autodiff/presence.h"

#include <utility>
#include <vector>

#include "compiler/autodiff/activity.h"
#include "compiler/ir/secrets.h"
#include "tensor/core_functions.h"

namespace tributary::ir {
namespace {

// Clears the entries of `certain` whose flags may be false.
Expr Packed(const Flagged& flagged, Mask& certain) {
  certain.resize(flagged.present.size(), true);
  std::vector<Expr> flags;
  for (const Tensor& present : flagged.present) {
    if (!IsCertain(present)) certain[flags.size()] = false;
    flags.push_back(ToExpr(present));
  }
  return MakeStruct({flagged.value, MakeStruct(std::move(flags))});
}

Flagged Unpacked(const Expr& pair, const Mask& certain) {
  Flagged flagged{Select(pair, 0)};
  for (const Expr& flag : Leaves(Select(pair, 1))) {
    flagged.present.push_back(certain[flagged.present.size()] ? Tensor::Bool(true)
                                                              : ToTensor(flag));
  }
  return flagged;
}

}  // namespace

bool IsCertain(const Tensor& present) { return present.is_dense() && present.As<bool>(); }

Tensor EitherPresent(const Tensor& a, const Tensor& b) {
  if (a.is_dense()) return a.As<bool>() ? a : b;
  if (b.is_dense()) return b.As<bool>() ? b : a;
  return a.Is(b) ? a : a | b;
}

Tensor IfPresent(const Tensor& present, const Tensor& derivative) {
  return IsCertain(present) ? derivative : Where(present, derivative, 0);
}

Flagged FlaggedBranch(Builder& builder, const Tensor& condition,
                      absl::FunctionRef<Flagged()> then_body,
                      absl::FunctionRef<Flagged()> else_body) {
  Mask certain;
  const Expr pair = builder.Branch(
      condition, [&] { return Packed(then_body(), certain); },
      [&] { return Packed(else_body(), certain); });
  return Unpacked(pair, certain);
}

// It first assumes that what is certain at the start stays so, and otherwise assumes nothing.
Flagged FlaggedLoop(Builder& builder, const Type& state, const Flagged& initial,
                    Builder::Body condition, absl::FunctionRef<Flagged(const Flagged&)> body) {
  Mask certain;
  const Expr start = Packed(initial, certain);
  Type type = WithSecretsOf(Type::Struct({state, Select(start, 1).type()}), start.type());
  const auto function = [&](Builder::Body code) {
    return builder.Function(Builder::ScopeKind::kInline, type, code);
  };
  while (true) {
    const Expr test = function([&](const Expr& pair) { return condition(Select(pair, 0)); });
    const Mask assumed = certain;
    const Expr step =
        function([&](const Expr& pair) { return Packed(body(Unpacked(pair, assumed)), certain); });
    // The derivative of a public value may be secret.
    if (const Type wider = WithSecretsOf(type, step.type().result()); wider != type) {
      type = wider;
      continue;
    }
    if (certain == assumed) {
      return Unpacked(builder.Emit(MakeWhile(test, step, start, builder.location())), certain);
    }
    certain.assign(certain.size(), false);
  }
}

}  // namespace tributary::ir

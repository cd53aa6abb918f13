#include "compiler/frontend/values/secrets.h"

#include <algorithm>

#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/values/layout.h"
#include "compiler/ir/assignability.h"
#include "tensor/ops/secrecy.h"

namespace tributary::frontend {
namespace {

using ir::IntrinsicId;

// The first party shares what all of them know.
ir::Expr Conceal(ir::Builder& builder, const ir::Expr& value) {
  const ir::Type& type = value.type();
  const ir::Expr everywhere =
      type.is_at(ir::Placement::kAllClients)
          ? value
          : builder.Call(type.is_placed() ? IntrinsicId::kBroadcast : IntrinsicId::kValueAtClients,
                         value);
  return builder.Call(IntrinsicId::kShareOf, ir::MakeStruct({everywhere, ir::ToExpr(0)}));
}

}  // namespace

Annotation WithPartyNamed(Annotation type, const std::string& name) {
  type.type = ir::MapLeaves(type.type, [&name](const ir::Type& leaf) -> ir::Type {
    if (!leaf.is_at(ir::Placement::kParty) || !leaf.party().empty()) return leaf;
    return ir::Type::Placed(leaf.member(), ir::Placement::kParty, name);
  });
  return type;
}

Object Conceal(Interpreter& in, const Object& value) {
  const Packed packed = Pack(value);
  if (packed.expr.type().has_secret()) return value;
  return Unpack(in, AsPlaced(value) ? AsPlaced(value)->member : packed.layout,
                Conceal(in.builder(), packed.expr));
}

Object ConcealAs(Interpreter& in, const Object& value, const ir::Type& target) {
  if (!target.has_secret()) return value;
  const Packed packed = Pack(value);
  if (!ir::IsAssignable(target, packed.expr.type())) return value;
  std::vector<ir::Expr> leaves = ir::Leaves(packed.expr);
  const std::vector<ir::Type> wanted = ir::Leaves(target);
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (wanted[i].has_secret() && !leaves[i].type().has_secret())
      leaves[i] = Conceal(in.builder(), leaves[i]);
  }
  return Unpack(in, packed.layout, ir::Assemble(packed.expr.type(), leaves));
}

Object Unplace(Interpreter& in, const Opaque& placed) {
  return Unpack(in, placed.member, in.builder().Call(IntrinsicId::kPublic, placed.expr));
}

void LetServerMeetSecrets(Interpreter& in, Objects& operands) {
  const auto is_secret = [](const Object& x) {
    return x.As<Tensor>() && IsSecret(*x.As<Tensor>());
  };
  if (std::ranges::none_of(operands, is_secret)) return;
  for (Object& operand : operands) {
    const Opaque* const placed = AsPlaced(operand);
    if (placed == nullptr) continue;
    if (!placed->expr.type().is_at(ir::Placement::kServer)) {
      throw Error("placement", "a secret cannot meet ", Describe(operand))
          .Help("share that too with tb.secret.share, or give a public value from the server");
    }
    try {
      operand = Unplace(in, *placed);
    } catch (const Error&) {
      throw Error("placement", "inside tb.grad, a branch or a loop, a secret cannot meet ",
                  Describe(operand))
          .Help("before that, take its value with tb.secret.public");
    }
  }
}

}  // namespace tributary::frontend

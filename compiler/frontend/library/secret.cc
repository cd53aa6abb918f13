#include <algorithm>
#include <utility>

#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/values/layout.h"
#include "compiler/frontend/values/placed.h"
#include "compiler/frontend/values/secrets.h"
#include "compiler/ir/secrets.h"
#include "compiler/ir/traced_values.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

using ir::IntrinsicId;
using ir::Placement;

bool IsAt(const Object& value, Placement placement) {
  return AsPlaced(value) && AsPlaced(value)->expr.type().is_at(placement);
}

ir::Expr WithClient(const ir::Expr& value, const Object& client, std::string_view what) {
  return ir::MakeStruct({value, ir::ToExpr(RequireConstantInt(client, what))});
}

Object ShareOne(Interpreter& in, const Object& x, const Object& source) {
  if (IsAt(x, Placement::kClients)) {
    if (IsAbsent(source)) {
      throw Error("call", "which client's value of ", Describe(x), " is to be shared?")
          .Help("give its number, as in tb.secret.share(x, 0), or join all with tb.secret.concat");
    }
    const ir::Expr argument = WithClient(AsPlaced(x)->expr, source, "source");
    return Unpack(in, AsPlaced(x)->member, in.builder().Call(IntrinsicId::kShareOf, argument));
  }
  if (!IsAt(x, Placement::kParty)) return Conceal(in, x);
  if (!IsAbsent(source)) throw Error("call", Describe(x), " has one holder, so it takes no source");
  return Unpack(in, AsPlaced(x)->member, in.builder().Call(IntrinsicId::kShare, AsPlaced(x)->expr));
}

Object Share(Interpreter& in, const Objects& a) {
  return MapTrees(in, {a[0]}, [&](const Objects& leaf) { return ShareOne(in, leaf[0], a[1]); });
}

Tensor AtLeastVector(const Tensor& x) { return x.rank() > 0 ? x : ExpandDims(x, 0); }

Object ConcatParties(Interpreter& in, const Object& parties, int64_t axis) {
  return MapTrees(in, *ItemsOf(Share(in, {parties, {}})), [axis](const Objects& leaves) {
    Tensors parts;
    for (const Object& leaf : leaves) parts.push_back(AtLeastVector(RequireTensor(leaf, "a part")));
    return Concat(parts, axis);
  });
}

Object ConcatClients(Interpreter& in, const Objects& a) {
  const int64_t axis = a[1].defined() ? RequireConstantInt(a[1], "axis") : 0;
  const auto is_party = [](const Object& item) { return IsAt(item, Placement::kParty); };
  if (const Objects* const items = ItemsOf(a[0]);
      items && !items->empty() && std::ranges::all_of(*items, is_party))
    return ConcatParties(in, a[0], axis);
  if (Pack(a[0]).expr.type().has_secret()) {
    throw Error("type", "tb.secret.concat shares and joins plain values, and these are secrets")
        .Help("join secrets with tb.concat");
  }
  const Opaque each = *Zip(in, a[0]).As<Opaque>();
  const ir::Type& member = each.expr.type().member();
  ir::Concealed(member);
  ir::Builder& builder = in.builder();
  const ir::Expr to_front =
      builder.Function(ir::Builder::ScopeKind::kLocal, member, [axis](const ir::Expr& value) {
        return ir::MapTensors(
            value, [axis](const Tensor& x) { return MoveAxis(AtLeastVector(x), axis, 0); });
      });
  const ir::Expr joined =
      builder.Call(IntrinsicId::kShareAll,
                   builder.Call(IntrinsicId::kMap, ir::MakeStruct({to_front, each.expr})));
  return Unpack(in, each.member,
                ir::MapTensors(joined, [axis](const Tensor& x) { return MoveAxis(x, 0, axis); }));
}

Object Reveal(Interpreter& in, const Objects& a) {
  const Packed value = Pack(a[0]);
  if (!value.expr.type().is_local()) {
    throw Error("placement", "only secrets can be revealed, not ", value.expr.type())
        .Help("share it first, with tb.secret.share");
  }
  if (IsAbsent(a[1]))
    return Opaque{in.builder().Call(IntrinsicId::kReveal, value.expr), value.layout};
  if (IsAt(a[1], Placement::kParty)) {
    const ir::Expr argument = ir::MakeStruct({value.expr, AsPlaced(a[1])->expr});
    return Opaque{in.builder().Call(IntrinsicId::kRevealTo, argument), value.layout};
  }
  if (!a[1].As<Tensor>())
    throw Error("type", "'to' is a Party[T] value or the number of a client, not ", Describe(a[1]));
  in.builder().Call(IntrinsicId::kRevealToClient, WithClient(value.expr, a[1], "'to'"));
  return None{};
}

Object Public(Interpreter& in, const Objects& a) {
  return MapTrees(in, a, [&in](const Objects& leaf) {
    return AsPlaced(leaf[0]) ? Unplace(in, *AsPlaced(leaf[0])) : leaf[0];
  });
}

Object Open(Interpreter& in, const Objects& a) {
  const Packed value = Pack(a[0]);
  return Opaque{in.builder().Call(IntrinsicId::kOpen, value.expr), value.layout};
}

Object PartyAnnotation(Interpreter& in, const Objects& a) {
  if (a.empty() || a.size() > 2 || (a.size() == 2 && !a[1].As<Str>())) {
    throw Error("type", "Party takes one type, and may take the party's name after it")
        .Help("write Party[Rows], or Party[Rows, \"bank\"]");
  }
  const Annotation member = ToAnnotation(in, a[0]);
  return Annotation{
      ir::Type::Placed(member.type, Placement::kParty, a.size() == 2 ? a[1].As<Str>()->text : ""),
      {Layout::Kind::kOpaque, {member.layout}}};
}

Object SecretAnnotation(Interpreter& in, const Objects& a) {
  if (a.size() != 1)
    throw Error("type", "Secret takes one type").Help("group several with tuple[A, B]");
  const Annotation member = ToAnnotation(in, a[0]);
  return Annotation{ir::Concealed(member.type), member.layout};
}

}  // namespace

void AddSecrets(Namespace& tb) {
  tb.Define("Party()", nullptr, PartyAnnotation);
  tb.Define("Secret()", nullptr, SecretAnnotation);
  Namespace secret;
  secret.Define("share(x, source=None)", Share);
  secret.Define("concat(x, axis=0)", ConcatClients);
  secret.Define("reveal(s, to=None)", Reveal);
  secret.Define("public(x)", Public);
  secret.Define("is_secret(x)", [](Interpreter&, const Objects& a) {
    return Tensor::Bool(Pack(a[0]).expr.type().has_secret());
  });
  secret.Define("fraction_bits()", [](Interpreter&, const Objects&) {
    return ir::ToTensor(ir::MakeData(ir::Data::Source::kFractionBits));
  });
  tb.Add("secret", std::move(secret).AsModule("tributary.secret"));
}

void AddSecretBlocks(Namespace& ops) {
  ops.Define("open(secrets)", Open);
  ops.Define("share_all(x)", [](Interpreter& in, const Objects& a) {
    const Opaque each = *Zip(in, a[0]).As<Opaque>();
    return Unpack(in, each.member, in.builder().Call(IntrinsicId::kShareAll, each.expr));
  });
}

}  // namespace tributary::frontend

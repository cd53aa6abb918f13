#include "compiler/frontend/values/placed.h"

#include <utility>

#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/values/layout.h"
#include "tensor/ops/secrecy.h"

namespace tributary::frontend {
namespace {

constexpr auto kLocal = ir::Builder::ScopeKind::kLocal;

// The layout of the members of a layout's placed leaves.
Layout MembersOf(Layout layout) {
  if (layout.kind == Layout::Kind::kOpaque) return layout.children[0];
  for (Layout& child : layout.children) child = MembersOf(std::move(child));
  return layout;
}

}  // namespace

Object Zip(Interpreter& in, const Object& value) {
  if (AsPlaced(value)) return value;
  const Packed packed = Pack(value);
  if (packed.expr.type().has_secret()) throw SecretLeak("a value at the server or at a client");
  if (packed.expr.type().is_local()) {
    throw Error("placement", "expected a placed value, not ", packed.expr.type())
        .Help("place it with tb.federated_value(x, tb.SERVER) or tb.CLIENTS");
  }
  return Opaque{in.builder().Call(ir::IntrinsicId::kZip, packed.expr), MembersOf(packed.layout)};
}

Object Unzip(Interpreter& in, const Object& value) {
  const Opaque& placed = *AsPlaced(value);
  const ir::Type& member = placed.expr.type().member();
  if (!member.is_struct()) RequireTensor(value, "what is indexed, looked into or gone through");
  Objects parts;
  for (int i = 0; i < std::ssize(member.elements()); ++i) {
    const ir::Expr select = in.builder().Function(
        kLocal, member, [i](const ir::Expr& whole) { return ir::Select(whole, i); });
    parts.emplace_back(
        Opaque{in.builder().Call(ir::IntrinsicId::kMap, ir::MakeStruct({select, placed.expr})),
               placed.member.children[i]});
  }
  return Contain(in, placed.member, std::move(parts));
}

Object MapPlaced(Interpreter& in, const Opaque& placed,
                 absl::FunctionRef<Object(const Object&)> apply) {
  const Annotation member{placed.expr.type().member(), placed.member};
  const Packed function = TraceFunction(in, kLocal, &member, apply);
  return Opaque{
      in.builder().Call(ir::IntrinsicId::kMap, ir::MakeStruct({function.expr, placed.expr})),
      function.layout};
}

}  // namespace tributary::frontend

#include <cstring>

#include "absl/strings/escaping.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/values/layout.h"
#include "compiler/ir/asset.h"
#include "compiler/ir/assignability.h"
#include "compiler/ir/traced_values.h"

namespace tributary::frontend {
namespace {

const Opaque& RequireList(const Object& value) {
  const auto* list = value.As<Opaque>();
  if (list == nullptr || !list->expr.type().is_list())
    throw Error("type", "expected a sequence or a stack, not ", Describe(value));
  return *list;
}

Object StackAnnotation(Interpreter& in, const Objects& element) {
  if (element.size() != 1) throw Error("type", "a Stack has one type of element");
  const Annotation member = ToAnnotation(in, element[0]);
  return Annotation{ir::Type::Stack(member.type), {Layout::Kind::kOpaque, {member.layout}}};
}

// Hides a value from the compiler, which then knows only its type.
Object Variable(Interpreter& in, const Objects& a) {
  const Annotation type = ToAnnotation(in, a[1]);
  const ir::Expr pattern = ir::MakePattern("", type.type, in.builder().location());
  in.builder().Bind(pattern, PackAs(in, a[0], type, "type", "the value is not of this type"));
  return Unpack(in, type.layout, pattern);
}

Object Empty(Interpreter& in, const Objects& a) {
  const Annotation type = ToAnnotation(in, a[0]);
  return Unpack(in, type.layout, ir::MakeEmptyList(type.type));
}

Object Push(Interpreter& in, const Objects& a) {
  const Opaque& list = RequireList(a[0]);
  const Object element = Conform(in, a[1], {list.expr.type().member(), list.member});
  return Opaque{ir::Push(in.builder(), list.expr, Pack(element).expr), list.member};
}

Object Pop(Interpreter& in, const Objects& a) {
  const Opaque& list = RequireList(a[0]);
  const Object fallback = Conform(in, a[1], {list.expr.type().member(), list.member});
  const auto [first, rest] = ir::Pop(in.builder(), list.expr, Pack(fallback).expr);
  return Tuple{{Unpack(in, list.member, first), Opaque{rest, list.member}}};
}

Object Subrounds(Interpreter& in, const Objects& a) {
  const Annotation partial = ToAnnotation(in, a[2]);
  const Annotation pair = ToAnnotation(in, Tuple{{a[2], a[2]}});
  const Packed slice = TraceFunction(in, ir::Builder::ScopeKind::kFederated, nullptr,
                                     [&](const Object&) { return in.Call(a[0], {}); });
  const Packed merge = TraceFunction(
      in, ir::Builder::ScopeKind::kLocal, &pair,
      [&](const Object& given) { return Conform(in, in.Call(a[1], {*ItemsOf(given)}), partial); });
  ir::CheckAssignable(partial.type, merge.expr.type().result(), "merge-type",
                      "merge must return a partial");
  return Opaque{
      in.builder().Call(ir::IntrinsicId::kSubrounds, ir::MakeStruct({slice.expr, merge.expr})),
      partial.layout};
}

Object GroupTotals(Interpreter& in, const Objects& a) {
  const Opaque* const rows = AsPlaced(a[0]);
  if (rows == nullptr)
    throw Error("placement", "expected rows at the clients, not ", Describe(a[0]));
  const ir::Expr count = ir::ToExpr(RequireConstantInt(a[1], "min_count, which a site checks,"));
  std::vector<ir::Expr> parts = {rows->expr, count};
  if (!IsAbsent(a[2]) && RequireConstantInt(a[2], "tell_if_short") != 0)
    parts.push_back(ir::MakeStruct({}));
  const ir::Expr totals =
      in.builder().Call(ir::IntrinsicId::kGroupTotals, ir::MakeStruct(std::move(parts)));
  const ir::Type& type = totals.type().member();
  Layout layout{Layout::Kind::kDict, std::vector<Layout>(type.names().size())};
  layout.children[0] = {Layout::Kind::kList,
                        std::vector<Layout>(type.elements()[0].elements().size())};
  for (const std::string& name : type.names()) layout.keys.emplace_back(Str{name});
  return Opaque{totals, layout};
}

Object Decode(Interpreter& in, const Objects& a) {
  const ir::Type type = ToAnnotation(in, a[1]).type;
  std::string bytes;
  if (!type.is_tensor() || !IsNumeric(type.spec().dtype) ||
      !absl::Base64Unescape(RequireStr(a[0], "the elements"), &bytes) ||
      ir::StaticBytes(type) != std::ssize(bytes)) {
    throw Error("type", "this is not the base64 of the elements of ", type);
  }
  Tensor array = Tensor::Allocate(type.spec());
  std::memcpy(array.mutable_data(), bytes.data(), bytes.size());
  return array;
}

}  // namespace

Namespace BuildingBlocks(const std::filesystem::path& folder) {
  Namespace ops;
  ops.Define("asset(sha256, type)", [folder](Interpreter& in, const Objects& a) {
    const ir::Type type = ToAnnotation(in, a[1]).type;
    if (!type.is_tensor()) throw Error("type", "an asset is an array, not ", type);
    const auto asset = std::make_shared<Asset>(RequireStr(a[0], "the hash"), type.spec());
    asset->SetFile(folder / Asset::kFolder / asset->sha256());
    return ir::ToTensor(ir::MakeAsset(asset));
  });
  ops.Define("Stack()", nullptr, StackAnnotation);
  ops.Define("key()", [](Interpreter&, const Objects&) {
    return ir::ToTensor(ir::MakeData(ir::Data::Source::kKey));
  });
  ops.Define("variable(value, type)", Variable);
  ops.Define("leaves(tree)",
             [](Interpreter& in, const Objects& a) { return Tuple{TreeLeaves(in, a[0])}; });
  ops.Define("decode(base64, type)", Decode);
  ops.Define("empty(type)", Empty);
  ops.Define("push(stack, element)", Push);
  ops.Define("pop(stack, fallback)", Pop);
  ops.Define("subrounds(up_to_merge, merge, type)", Subrounds);
  ops.Define("group_totals(rows, min_count, tell_if_short=False)", GroupTotals);
  AddFederatedBlocks(ops);
  AddIntrospection(ops);
  AddProtectionBlocks(ops);
  AddSecretBlocks(ops);
  return ops;
}

}  // namespace tributary::frontend

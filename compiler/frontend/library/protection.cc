#include "compiler/ir/protection.h"

#include <utility>

#include "compiler/disclosure/batch_statistics.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/values/layout.h"
#include "compiler/frontend/values/placed.h"
#include "compiler/ir/traced_values.h"
#include "tensor/core_functions.h"

// Exposes the intrinsics of compiler/ir/protection.h and cells.h to the standard library.
namespace tributary::frontend {
namespace {

using ir::IntrinsicId;

Native OnWords(IntrinsicId id) {
  return [id](Interpreter& in, const Objects& a) {
    const Opaque words = *Zip(in, a[0]).As<Opaque>();
    const ir::Expr argument =
        a.size() == 1 ? words.expr : ir::MakeStruct({words.expr, Pack(a[1]).expr});
    return Opaque{in.builder().Call(id, argument), words.member};
  };
}

void AddSettings(std::span<const Object> settings, std::vector<ir::Expr>& operands) {
  for (const Object& setting : settings) {
    operands.push_back(ir::ToExpr(
        Cast(RequireTensor(setting, "a clip, a noise or a rate"), DType::kFloat64, false)));
  }
}

Packed TraceOn(Interpreter& in, const Object& function, const Annotation& parameter) {
  return TraceFunction(in, ir::Builder::ScopeKind::kLocal, &parameter,
                       [&](const Object& given) { return in.Call(function, {{given}}); });
}

// Takes the function, its argument, `like` or None, and the settings.
Native AtClient(IntrinsicId id) {
  return [id](Interpreter& in, const Objects& a) {
    const Packed given = Pack(a[1]);
    const ir::Type& type = given.expr.type();
    const Packed function = TraceOn(
        in, a[0], {id == IntrinsicId::kPrivateSum ? ir::SomeRowsOf(type) : type, given.layout});
    const ir::Type result = ir::Strong(function.expr.type().result());
    if (IsAbsent(a[2]) && !ir::StaticBytes(result)) {
      throw Error("shape", "a contribution to a private sum needs a fixed shape, and this is ",
                  result);
    }
    std::vector<ir::Expr> operands = {
        function.expr, given.expr,
        IsAbsent(a[2]) ? ir::PlaceholderOf(result)
                       : Pack(Conform(in, a[2], {result, function.layout})).expr};
    AddSettings(std::span(a).subspan(3), operands);
    return Unpack(in, function.layout, in.builder().Call(id, ir::MakeStruct(std::move(operands))));
  };
}

Object Noise(Interpreter& in, const Objects& a) {
  const Packed words = Pack(a[0]);
  std::vector<ir::Expr> operands = {words.expr};
  AddSettings(std::span(a).subspan(1), operands);
  return Unpack(in, words.layout,
                in.builder().Call(IntrinsicId::kPrivateNoise, ir::MakeStruct(std::move(operands))));
}

Object Cells(Interpreter& in, const Objects& a) {
  const Opaque value = *Zip(in, a[0]).As<Opaque>();
  const Packed count = TraceOn(in, a[1], {value.expr.type().member(), value.member});
  const ir::Expr argument = ir::MakeStruct(
      {value.expr, count.expr, ir::ToExpr(Text(RequireStr(a[2], "the kind"))), Pack(a[3]).expr});
  return Opaque{in.builder().Call(IntrinsicId::kCells, argument), value.member};
}

Object CheckUnmixed(Interpreter& in, const Objects& a) {
  const Packed rows = Pack(a[1]);
  ir::CheckExamplesStayApart(
      TraceOn(in, a[0], {ir::SomeRowsOf(rows.expr.type()), rows.layout}).expr);
  return None{};
}

}  // namespace

void AddProtectionBlocks(Namespace& ops) {
  ops.Define("secure_sum(words)", OnWords(IntrinsicId::kSecureSum));
  ops.Define("mask(words, number)", OnWords(IntrinsicId::kMask));
  ops.Define("unmask(words, number)", OnWords(IntrinsicId::kUnmask));
  ops.Define("private_sum(f, rows, like, clips, rate, noises)", AtClient(IntrinsicId::kPrivateSum));
  ops.Define("private_contribution(f, x, like, clips, rate)",
             AtClient(IntrinsicId::kPrivateContribution));
  ops.Define("private_noise(words, clips, rate, noises)", Noise);
  ops.Define("cells(value, count, kind, is_pooled)", Cells);
  ops.Define("check_unmixed(loss, rows)", CheckUnmixed);
  ops.Define("is_placed(x)", [](Interpreter&, const Objects& a) {
    return Tensor::Bool(Pack(a[0]).expr.type().Contains(ir::Type::Kind::kPlaced));
  });
}

}  // namespace tributary::frontend

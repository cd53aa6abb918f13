#include "tensor/ragged.h"

#include "compiler/frontend/calls/op_call.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/python/iteration.h"
#include "compiler/frontend/values/layout.h"
#include "tensor/ragged/kind.h"

namespace tributary::frontend {
namespace {

ragged::Nested ToNested(Interpreter& in, const Object& value, std::optional<DType> dtype) {
  const NestingGuard guard;
  if (value.As<Tensor>() || value.As<Str>() || value.As<Opaque>()) {
    const Tensor x = RequireTensor(value, "a row");
    return dtype ? AsType(x, *dtype) : x;
  }
  std::vector<ragged::Nested> items;
  for (const Object& item : Drain(in, value)) items.push_back(ToNested(in, item, dtype));
  return items;
}

Object FromRows(Interpreter& in, const Objects& a) {
  const std::optional<DType> dtype =
      IsAbsent(a[1]) ? std::nullopt : std::optional(RequireDType(a[1], "dtype"));
  const TensorSpec element{dtype.value_or(DType::kFloat32), {kUnknown}};
  return ragged::FromRows(ToNested(in, a[0], dtype), element);
}

}  // namespace

Object RaggedAnnotation(Interpreter& in, const Objects& a) {
  if (a.size() != 1) throw Error("type", "Ragged takes one type, that of a row");
  const ir::Type row = ToAnnotation(in, a[0]).type;
  if (!row.is_tensor() || row.spec().is_scalar() || row.spec().dims[0] != kUnknown) {
    throw Error("ragged", "a row is an array whose first dimension varies, not ", row)
        .Help("write Ragged[float32[None, 3]]; a NamedTuple can have several ragged fields");
  }
  return Annotation{ir::Type::Tensor(ragged::SpecAround(row.spec()))};
}

Namespace RaggedFunctions() {
  Namespace functions;
  functions.Define("from_rows(rows, dtype=None)", FromRows);
  return functions;
}

}  // namespace tributary::frontend

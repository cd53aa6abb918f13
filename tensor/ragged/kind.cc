#include "tensor/ragged/kind.h"

#include <algorithm>
#include <memory>

#include "tensor/cpu/segments.h"
#include "tensor/ops/declare.h"
#include "tensor/ragged/lowerings.h"

namespace tributary::ragged {
namespace {

Tensor Elementwise(const BoundOp& call) {
  Tensors operands = call.tensors();
  const Rows rows = FirstRows(operands);
  const int rank = std::ranges::find_if(operands, IsRagged)->rank();
  for (Tensor& x : operands) x = rows.Aligned(x, rank);
  return rows.With(Apply(call.op(), std::move(operands), call.attributes()));
}

const Lowerings& AllLowerings() {
  static const auto& lowerings = *new auto([] {
    Lowerings all;
    for (const auto add : {AddIndexing, AddLayers, AddReductions, AddShapes}) add(all);
    return all;
  }());
  return lowerings;
}

Tensors Lower(const BoundOp& call) {
  const std::optional<Primitive>& primitive = call.op().primitive;
  for (const Argument& argument : call.arguments()) {
    const auto* x = std::get_if<Tensor>(&argument);
    if (primitive && x != nullptr && x->kind<Size>())
      throw Unsupported("the size of a ragged axis is not one number");
  }
  const auto lowering = AllLowerings().find(call.name());
  if (lowering != AllLowerings().end()) {
    if (Handled results = lowering->second(call)) return *std::move(results);
  }
  if (!primitive) return call.PassOn();
  if (primitive->span) return {Elementwise(call)};
  throw Unsupported("it needs rows of one length");
}

}  // namespace

Handled Kind::Handle(const BoundOp& call, Kinds /*kinds*/) const {
  try {
    return Lower(call);
  } catch (const Unsupported& error) {
    throw Unsupported(error.reason(), call.name());
  }
}

Handled OnValues(const BoundOp& call) {
  const Rows rows = FirstRows(call.tensors());
  const Tensor result =
      call.Map([&rows](const Tensor& x) { return IsRagged(x) ? rows.ValuesOf(x) : x; })
          .Restart()[0];
  return result.rank() > 0 ? rows.With(result) : result;
}

Tensor OnInnerAxis(const BoundOp& call) {
  Tensors operands = call.tensors();
  const Rows rows = FirstRows(operands);
  for (Tensor& x : operands) x = IsRagged(x) ? rows.ValuesOf(x) : x;
  Attributes attributes = call.attributes();
  --std::get<int64_t>(attributes[0]);
  return rows.With(Apply(call.op(), std::move(operands), attributes));
}

TensorSpec SpecAround(const TensorSpec& values) {
  RequireRows(values);
  TensorSpec spec = values;
  spec.dims[0] = kUnknown;
  spec.dims.insert(spec.dims.begin(), kUnknown);
  ++spec.ragged_depth;
  CheckValid(spec);
  return spec;
}

TensorSpec SpecInside(const TensorSpec& ragged) {
  if (ragged.ragged_depth == 0) throw Error("ragged", "expected a ragged array, not ", ragged);
  TensorSpec spec = ragged;
  spec.dims.erase(spec.dims.begin());
  --spec.ragged_depth;
  return spec;
}

Tensor Store(const Tensor& values, const Tensor& offsets) {
  RequireOffsets(offsets.spec());
  TensorSpec spec = SpecAround(values.spec());
  if (offsets.spec().is_static()) spec.dims[0] = offsets.size() - 1;
  if (offsets.is_dense() && values.dims()[0] != kUnknown)
    CheckOffsets(offsets.values<int64_t>(), values.dims()[0]);
  return Tensor::OfKind(std::move(spec),
                        std::make_shared<Stored>(Rows{values.Detach(), offsets.Detach()}));
}

const Rows& PartsOf(const Tensor& x) {
  SpecInside(x.spec());
  if (x.is_wrapper()) return PartsOf(x.Unwrap());
  if (const auto* stored = x.kind<Stored>()) return stored->rows;
  throw Error("ragged", "the rows of this ", x.kind()->name(), " tensor are not in memory");
}

}  // namespace tributary::ragged

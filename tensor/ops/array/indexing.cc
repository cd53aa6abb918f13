#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/cpu/movement.h"
#include "tensor/cpu/reduce.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"
#include "tensor/ops/secrecy.h"
#include "tensor/subscript.h"

namespace tributary {
namespace {

int AxisOf(const Primal& p) { return static_cast<int>(std::get<int64_t>(p.attributes[0])); }

Tensor AsIndices(const Tensor& indices) {
  if (!IsInteger(indices.dtype())) {
    throw Error("type", "indices must be integers, not ", indices.spec());
  }
  return Cast(indices, DType::kInt64, indices.weak());
}

// `dims` with the one at `axis` replaced by all of `inserted`.
template <typename List>
List Spliced(List dims, int axis, const List& inserted) {
  dims.insert(dims.erase(dims.begin() + axis), inserted.begin(), inserted.end());
  return dims;
}

TensorSpec NarrowType(const OpSite& site) {
  const TensorSpec& x = site.operands[0];
  const int axis = RequireAxis(x, site.integer(0));
  RequireInteger(site.operands[1]);
  if (site.sizes.size() != 1) throw Error("shape", "narrow takes one count");
  const __int128 reach = __int128{site.sizes[0] - 1} * site.integer(1);
  if (site.sizes[0] > 1 && x.dims[axis] != kUnknown && std::max(reach, -reach) >= x.dims[axis]) {
    throw Error("index", "the slice is longer than axis ", axis, " of ", x);
  }
  return x.With(Spliced(x.dims, axis, site.sizes));
}

Tensor NarrowIndices(const Tensors& operands, const Attributes& attributes) {
  return operands[1] + Iota(operands[2]) * std::get<int64_t>(attributes[1]);
}

Tensor NarrowPullback(const Primal& p, int /*operand*/, const Tensor& g) {
  const Tensor indices = NarrowIndices(p.operands, p.attributes);
  return Scatter(ZerosLike(p[0]), indices, g, AxisOf(p), true);
}

TensorSpec TakeType(const OpSite& site) {
  const TensorSpec& x = site.operands[0];
  RequireInteger(site.operands[1].With({}));
  return x.With(Spliced(x.dims, RequireAxis(x, site.integer(0)), site.dims(1)));
}

TensorSpec ScatterType(const OpSite& site) {
  const TensorSpec read = TakeType(site);
  const TensorSpec& values = site.operands[2];
  if (values.dtype != read.dtype || !CanUnify(read.dims, values.dims)) {
    throw Error("shape", "cannot write ", values, " into ", read);
  }
  if (site.flag(1)) RequireNumeric(values);
  if (site.flag(1) && Has16Bits(values.dtype))
    throw Error("type", "16-bit floats are added in float32");
  return site.operands[0];
}

Tensor ScatterPullback(const Primal& p, int operand, const Tensor& g) {
  const int axis = AxisOf(p);
  const Tensor& indices = p[1];
  const bool add = std::get<bool>(p.attributes[1]);
  if (operand == 0) return add ? g : Scatter(g, indices, 0, axis, false);
  const Tensor taken = Take(g, indices, axis);
  if (add || indices.rank() == 0) return taken;
  // Of the values written to one place, only the last is in the result.
  const Tensor order = Reshape(Iota(ElementCount(ShapeOf(indices))), ShapeOf(indices));
  const Tensor last = Scatter(Full({Dim(g, axis)}, 0, {}), indices, order, 0, false);
  const Tensor survives = Equal(Take(last, indices, 0), order);
  return Where(ExtendedTo(survives, taken.rank() - axis), taken, 0);
}

// Lets one op index each element of a batch with indices of its own. The batch axis of `x` is
// merged into the indexed axis, and each element's indices are moved to its own stretch of that.
struct MergedAxis {
  MergedAxis(const Tensor& x, const Tensor& given, int axis)
      : moved(MoveAxis(x, 0, axis)),
        array(Flatten(moved, axis, axis + 1)),
        indices(CheckIndex(given, Dim(x, axis + 1), true) +
                PositionsAlong(given, 0) * Dim(x, axis + 1)) {}

  Tensor moved;
  Tensor array;
  Tensor indices;
};

Tensor TakeForEach(const Batch& b, const Tensor& indices) {
  if (!b.is_mapped[0]) return MoveAxis(Take(b[0], indices, b.axis()), b.axis(), 0);
  const MergedAxis merged(b[0], indices, b.axis());
  return MoveAxis(Take(merged.array, merged.indices, b.axis()), b.axis(), 0);
}

Tensor BatchTake(const Batch& b) {
  return b.is_mapped[1] ? TakeForEach(b, b[1]) : BatchFirstAlongAxes(b);
}

Tensor BatchNarrow(const Batch& b) {
  if (!b.is_mapped[1]) return BatchFirstAlongAxes(b);
  return TakeForEach(b, NarrowIndices({b[0], ExpandDims(b[1], 1), b[2]}, b.attributes));
}

Tensor BatchScatter(const Batch& b) {
  const bool add = std::get<bool>(b.attributes[1]);
  if (!b.is_mapped[1]) return Scatter(b.Whole(0), b[1], b.Whole(2), b.axis() + 1, add);
  const MergedAxis merged(b.Whole(0), b[1], b.axis());
  const Tensor values = MoveAxis(b.Whole(2), 0, b.axis());
  const Tensor written = Scatter(merged.array, merged.indices, values, b.axis(), add);
  return MoveAxis(Reshape(written, ShapeOf(merged.moved)), b.axis(), 0);
}

TensorSpec CheckIndexType(const OpSite& site) {
  RequireInteger(site.operands[0].With({}));
  RequireInteger(site.operands[1]);
  return site.operands[0];
}

Kernel CheckIndexKernel(const OpSite& site) {
  return {[count = site.result.size(), wrap = site.flag(0)](const Buffers& buffers) {
    for (int64_t i = 0; i < count; ++i) {
      buffers.out<int64_t>()[i] =
          CheckedIndex(buffers.in<int64_t>(0)[i], *buffers.in<int64_t>(1), wrap);
    }
  }};
}

TensorSpec NonzeroType(const OpSite& site) {
  RequireRank(site.operands[0], 1, "the mask");
  if (site.operands[0].dtype != DType::kBool || site.sizes.size() != 1) {
    throw Error("type", "nonzero takes a boolean mask and one count");
  }
  return {DType::kInt64, site.sizes};
}

Tensor SliceInDimOp(const Tensor& x, const std::optional<Tensor>& start,
                    const std::optional<Tensor>& stop, const std::optional<Tensor>& step,
                    int64_t axis) {
  const auto [first, count, by] = SliceIndex{start, stop, step}.Within(Dim(x, axis));
  if (by.is_dense()) return Narrow(x, NormalAxis(axis, x.rank()), first, count, by.As<int64_t>());
  return Take(x, first + Iota(count) * by, axis);
}

Tensor FlipOp(const Tensor& x, const Axes& axes) {
  std::vector<Index> indices(x.rank(), axes ? SliceIndex{} : SliceIndex{.step = -1});
  for (const int64_t axis : axes.value_or(Dims())) {
    indices[NormalAxis(axis, x.rank())] = SliceIndex{.step = -1};
  }
  return Subscript(x, indices);
}

Tensor TakeOp(const Tensor& x, const Tensor& indices, std::optional<int64_t> axis) {
  if (!axis) return Take(Flatten(x, 0, -1), indices, 0);
  const int64_t normal = NormalAxis(*axis, x.rank());
  return Apply("ops.take", {x, AsIndices(indices)}, {normal});
}

// Each index is compared with every position along the axis.
Tensor TakeAtSecrets(const Tensor& x, const Tensor& indices, int axis) {
  const Tensor candidates = ExpandDims(x, axis);
  const Tensor wanted = ExpandDims(CheckIndex(indices, Dim(x, axis), true), axis + 1);
  const Tensor chosen = Where(Equal(wanted, PositionsAlong(candidates, axis + 1)), candidates, 0);
  return AsType(Sum(chosen, axis + 1), x.dtype());
}

Tensor TakeAlongAxisOp(const Tensor& x, const Tensor& indices, int64_t axis) {
  RequireRank(indices.spec(), x.rank(), "indices");
  if (IsSecret(indices)) return TakeAtSecrets(x, indices, NormalAxis(axis, x.rank()));
  std::vector<Index> positions;
  for (int i = 0; i < x.rank(); ++i) {
    Shape shape(x.rank(), 1);
    shape[i] = Dim(x, i);
    positions.emplace_back(Reshape(Iota(shape[i]), shape));
  }
  positions[NormalAxis(axis, x.rank())] = AsIndices(indices);
  return Subscript(x, positions);
}

}  // namespace

Tensor Narrow(const Tensor& x, int axis, const Tensor& start, const Tensor& count, int64_t step) {
  return Apply("ops.narrow", {x, start, count}, {int64_t{axis}, step});
}

Tensor Scatter(const Tensor& x, const Tensor& indices, const Tensor& values, int axis, bool add) {
  if (add && Has16Bits(x.dtype()))
    return AsType(Scatter(AsType(x, DType::kFloat32), indices, values, axis, true), x.dtype());
  const Shape shape = Spliced(ShapeOf(x), NormalAxis(axis, x.rank()), ShapeOf(indices));
  return Apply("ops.scatter",
               {x, AsIndices(indices), BroadcastTo(AsType(values, x.dtype()), shape)},
               {int64_t{axis}, add});
}

Tensor CheckIndex(const Tensor& indices, const Tensor& size, bool wrap) {
  return Apply("ops.check_index", {AsIndices(indices), size}, {wrap});
}

Tensor TruePositions(const Tensor& mask) { return Apply("ops.nonzero", {mask, Sum(mask)}); }

void AddIndexingOps(OpTable& table) {
  table.AddPrimitive("ops.narrow(x, start, count: Shape, axis: int, step: int)",
                     {.type = NarrowType,
                      .kernel = NarrowKernel,
                      .pullback = NarrowPullback,
                      .pushforward = Linear,
                      .indices_read = NarrowIndices,
                      .traits = {.rows = RowRule::kAlongAxis, .moves_elements = true},
                      .batching = BatchNarrow});
  table.AddPrimitive(
      "ops.take(x, indices, axis: int)",
      {.type = TakeType,
       .kernel = TakeKernel,
       .can_fail = Always,
       .pullback =
           [](const Primal& p, int, const Tensor& g) {
             return Scatter(ZerosLike(p[0]), p[1], g, AxisOf(p), true);
           },
       .pushforward = Linear,
       .indices_read = [](const Tensors& operands, const Attributes&) { return operands[1]; },
       .traits = {.rows = RowRule::kTake, .moves_elements = true},
       .batching = BatchTake});
  table.AddPrimitive("ops.scatter(x, indices, values, axis: int, add: bool)",
                     {.type = ScatterType,
                      .kernel = ScatterKernel,
                      .updates_in_place = true,
                      .can_fail = Always,
                      .pullback = ScatterPullback,
                      .pushforward = Linear,
                      .traits = {.rows = RowRule::kScatter, .moves_elements = true},
                      .batching = BatchScatter});
  table.AddPrimitive(
      "ops.check_index(indices, size, wrap: bool)",
      {.type = CheckIndexType,
       .kernel = CheckIndexKernel,
       .can_fail = Always,
       .traits = {.rows = RowRule::kCheck},
       .batching = [](const Batch& b) { return b.is_mapped[1] ? Tensor() : BatchElementwise(b); }});
  table.AddPrimitive("ops.nonzero(mask, count: Shape)",
                     {.type = NonzeroType, .kernel = NonzeroKernel});
  table.Define("take(x, indices, axis=None)", TakeOp);
  table.Define("take_along_axis(x, indices, axis=-1)", TakeAlongAxisOp);
  table.Define("slice_in_dim(x, start=None, stop=None, step=None, axis=0)", SliceInDimOp);
  table.Define("flip(x, axis=None)", FlipOp);
  table.AddSpelling("take_along_dim(input, indices, dim=-1)", "take_along_axis");
}

}  // namespace tributary

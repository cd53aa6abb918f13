#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/cpu/movement.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

namespace tributary {
namespace {

bool IsKnown(const Tensor& size, int64_t value) {
  return size.is_dense() && size.As<int64_t>() == value;
}

Tensor WithShape(std::string_view op, const Tensor& x, const Shape& shape) {
  Tensors operands = {x};
  for (const Tensor& size : shape) operands.push_back(AsIndex(size));
  const auto same = [](int64_t dim, const Tensor& size) { return IsKnown(size, dim); };
  if (x.spec().is_static() && std::ranges::equal(x.dims(), shape, same)) return Strong(x);
  return Apply(op, std::move(operands));
}

TensorSpec DimType(const OpSite& site) {
  RequireAxis(site.operands[0], site.integer(0));
  return {.dtype = DType::kInt64, .weak = true};
}

Kernel DimKernel(const OpSite& site) {
  return {[dim = site.dims(0)[site.integer(0)]](const Buffers& buffers) {
    *buffers.out<int64_t>() = dim;
  }};
}

TensorSpec ReshapeType(const OpSite& site) {
  TensorSpec result = site.operands[0].With(site.sizes);
  CheckValid(result);
  if (!Unify(result.size(), site.operands[0].size())) {
    throw Error("shape", site.operands[0], " cannot be reshaped to ", ToString(site.sizes));
  }
  return result;
}

TensorSpec BroadcastType(const OpSite& site) {
  const TensorSpec& x = site.operands[0];
  bool fits = x.dims.size() <= site.sizes.size();
  for (int i = 1; fits && i <= x.rank(); ++i) {
    fits = x.dims.end()[-i] == 1 || Unify(x.dims.end()[-i], site.sizes.end()[-i]);
  }
  if (!fits) throw Error("shape", x, " cannot be broadcast to ", ToString(site.sizes));
  return x.With(site.sizes);
}

TensorSpec ExpectShapeType(const OpSite& site) {
  const TensorSpec& x = site.operands[0];
  if (!CanUnify(x.dims, site.sizes)) {
    throw Error("shape", "expected ", x.With(site.sizes), ", but got ", x);
  }
  TensorSpec result = x.With(x.dims);
  for (int i = 0; i < x.rank(); ++i) result.dims[i] = *Unify(x.dims[i], site.sizes[i]);
  return result;
}

TensorSpec PermuteType(const OpSite& site) {
  const TensorSpec& x = site.operands[0];
  Dims identity(x.rank());
  std::iota(identity.begin(), identity.end(), 0);
  if (!std::ranges::is_permutation(site.ints(0), identity)) {
    throw Error("shape", "the axes must name each dimension of ", x, " once");
  }
  TensorSpec result = x.With({});
  for (const int64_t axis : site.ints(0)) result.dims.push_back(x.dims[axis]);
  return result;
}

Tensor PermutePullback(const Primal& p, int /*operand*/, const Tensor& g) {
  const Dims& axes = std::get<Dims>(p.attributes[0]);
  Dims inverse(axes.size());
  for (int64_t i = 0; i < std::ssize(axes); ++i) inverse[axes[i]] = i;
  return PermuteDims(g, inverse);
}

Tensor BatchPermute(const Batch& b) {
  Dims order = {0};
  for (const int64_t axis : std::get<Dims>(b.attributes[0])) order.push_back(axis + 1);
  return PermuteDims(b[0], order);
}

TensorSpec ConcatType(const OpSite& site) {
  RequireSameDType(site);
  const TensorSpec& first = site.operands[0];
  const int axis = RequireAxis(first, site.integer(0));
  TensorSpec result = first;
  for (const TensorSpec& next : std::span(site.operands).subspan(1)) {
    for (int i = 0; i < first.rank(); ++i) {
      if (next.rank() != first.rank() || (i != axis && !Unify(result.dims[i], next.dims[i]))) {
        throw Error("shape", first, " and ", next, " cannot be joined along axis ", axis);
      }
      int64_t& dim = result.dims[i];
      const bool known = dim != kUnknown && next.dims[i] != kUnknown;
      dim = i != axis ? *Unify(dim, next.dims[i]) : known ? dim + next.dims[i] : kUnknown;
    }
    CheckValid(result);
  }
  return result;
}

Tensor ConcatPullback(const Primal& p, int operand, const Tensor& g) {
  const auto axis = static_cast<int>(std::get<int64_t>(p.attributes[0]));
  int64_t known = 0;
  Tensor start = 0;
  for (const Tensor& earlier : std::span(p.operands).first(operand)) {
    if (earlier.dims()[axis] == kUnknown) {
      start = start + Dim(earlier, axis);
    } else {
      known += earlier.dims()[axis];
    }
  }
  return Narrow(g, axis, start + known, Dim(p[operand], axis));
}

// What -1 stands for. Dimensions that both shapes have are cancelled first, which keeps the
// answer static, and defined, when a batch of unknown or zero rows is flattened.
Tensor InferredSize(const Tensor& x, Shape given) {
  Shape own;
  for (const Tensor& dim : ShapeOf(x)) {
    const auto same = std::ranges::find_if(given, [&](const Tensor& size) {
      return dim.is_dense() ? IsKnown(size, dim.As<int64_t>()) : dim.Is(size);
    });
    if (same == given.end()) {
      own.push_back(dim);
    } else {
      given.erase(same);
    }
  }
  const Tensor divisor = ElementCount(given);
  if (IsKnown(divisor, 1)) return ElementCount(own);
  return FloorDivide(ElementCount(own), Maximum(divisor, 1));
}

Tensor MoveAxes(const Tensor& x, const Dims& sources, const Dims& destinations) {
  if (sources.size() != destinations.size()) {
    throw Error("shape", "there must be one destination for each source");
  }
  Dims order(x.rank(), kUnknown);
  for (size_t i = 0; i < sources.size(); ++i) {
    order[NormalAxis(destinations[i], x.rank())] = NormalAxis(sources[i], x.rank());
  }
  if (std::ranges::count(order, kUnknown) != x.rank() - std::ssize(sources)) {
    throw Error("shape", "an axis is repeated");
  }
  int64_t next = 0;
  for (int64_t& axis : order) {
    while (axis == kUnknown && std::ranges::count(order, next) > 0) ++next;
    if (axis == kUnknown) axis = next;
  }
  return PermuteDims(x, order);
}

Tensor ExpandAll(const Tensor& x, const Dims& axes) {
  Dims normal;
  for (const int64_t axis : axes) normal.push_back(NormalAxis(axis, x.rank() + std::ssize(axes)));
  std::ranges::sort(normal);
  if (std::ranges::adjacent_find(normal) != normal.end())
    throw Error("shape", "an axis is repeated");
  Shape shape = ShapeOf(x);
  for (const int64_t axis : normal) shape.insert(shape.begin() + axis, 1);
  return Reshape(x, shape);
}

Tensor ReshapePullback(const Primal& p, int /*operand*/, const Tensor& g) {
  return Reshape(g, ShapeOf(p[0]));
}

Tensor ReshapeOp(const Tensor& x, const Shape& shape) {
  Shape sizes = shape;
  const auto free =
      std::ranges::find_if(sizes, [](const Tensor& size) { return IsKnown(size, -1); });
  if (free != sizes.end()) {
    Shape given = sizes;
    given.erase(given.begin() + (free - sizes.begin()));
    *free = InferredSize(x, std::move(given));
  }
  return WithShape("ops.reshape", x, sizes);
}

Tensor FlattenOp(const Tensor& x, int64_t first, int64_t last) {
  if (x.rank() == 0) return Reshape(x, {1});
  first = NormalAxis(first, x.rank());
  last = NormalAxis(last, x.rank());
  if (first >= last) return x;
  Shape shape = ShapeOf(x);
  shape[first] = ElementCount(Shape(shape.begin() + first, shape.begin() + last + 1));
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return Reshape(x, shape);
}

Tensor SqueezeOp(const Tensor& x, const Axes& axes) {
  if (!axes && !x.spec().is_static()) {
    throw Error("shape", "which dimensions of ", x.spec(), " are 1 is not known")
        .Help("give the axis");
  }
  const auto normal = [&](int64_t axis) { return NormalAxis(axis, x.rank()); };
  for (const int64_t axis : axes.value_or(Dims())) {
    if (!Unify(x.dims()[normal(axis)], 1)) {
      throw Error("shape", "axis ", axis, " of ", x.spec(), " is not of size 1");
    }
  }
  Shape shape;
  for (int i = 0; i < x.rank(); ++i) {
    if (axes ? std::ranges::count(*axes, i, normal) == 0 : x.dims()[i] != 1) {
      shape.push_back(Dim(x, i));
    }
  }
  return Reshape(x, shape);
}

Tensor MatrixTransposeOp(const Tensor& x) { return SwapAxes(x, -1, -2); }

Tensor BroadcastToOp(const Tensor& x, const Shape& shape) {
  return WithShape("ops.broadcast", x, shape);
}

Tensor PermuteDimsOp(const Tensor& x, const std::optional<Dims>& axes) {
  Dims order;
  for (int i = x.rank(); !axes && i-- > 0;) order.push_back(i);
  for (const int64_t axis : axes.value_or(Dims())) order.push_back(NormalAxis(axis, x.rank()));
  return Apply("ops.permute", {x}, {order});
}

Tensor SwapAxesOp(const Tensor& x, int64_t a, int64_t b) {
  Dims order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[NormalAxis(a, x.rank())], order[NormalAxis(b, x.rank())]);
  return PermuteDims(x, order);
}

Tensor ConcatOp(const Tensors& arrays, std::optional<int64_t> axis) {
  if (arrays.empty()) throw Error("shape", "there must be at least one array to join");
  Tensors parts = arrays;
  for (Tensor& part : parts) {
    if (!axis) part = Flatten(part, 0, -1);
  }
  const int64_t normal = NormalAxis(axis.value_or(0), parts[0].rank());
  return Apply("ops.concat", std::move(parts), {normal});
}

Tensor StackOp(const Tensors& arrays, int64_t axis) {
  if (arrays.empty()) throw Error("shape", "there must be at least one array to stack");
  TensorSpec common = arrays[0].spec();
  for (const Tensor& array : arrays) {
    common.dtype = CommonDType(common, array.spec());
    common.weak &= array.weak();
  }
  if (common.weak && IsFloating(common.dtype)) common.dtype = DType::kFloat32;
  Tensors rows;
  for (const Tensor& array : arrays) rows.push_back(ExpandDims(AsType(array, common.dtype), axis));
  return Concat(rows, axis);
}

}  // namespace

Tensor Dim(const Tensor& x, int64_t axis) {
  const int64_t normal = NormalAxis(axis, x.rank());
  return x.dims()[normal] != kUnknown ? x.dims()[normal] : Apply("ops.dim", {x}, {normal});
}

Shape ShapeOf(const Tensor& x) {
  Shape shape;
  for (int i = 0; i < x.rank(); ++i) shape.push_back(Dim(x, i));
  return shape;
}

Tensor ElementCount(const Shape& shape) {
  Tensor count = 1;
  for (const Tensor& size : shape) count = IsKnown(count, 1) ? size : count * size;
  return count;
}

Shape BroadcastShapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return BroadcastShapes(b, a);
  Shape result = a;
  for (size_t i = 0; i < b.size(); ++i) {
    Tensor& size = result[a.size() - b.size() + i];
    // The size of a ragged axis is never replaced by the other shape's size.
    if (size.Is(b[i]) || IsKnown(b[i], 1) || size.overrides()) continue;
    size = b[i].is_dense() || b[i].overrides() ? b[i] : Where(Equal(size, 1), b[i], size);
  }
  return result;
}

Tensor ExpectShape(const Tensor& x, const Shape& shape) {
  return WithShape("ops.expect_shape", x, shape);
}

Tensor ExtendedTo(const Tensor& x, int rank) {
  if (x.rank() >= rank) return x;
  Shape shape = ShapeOf(x);
  shape.resize(rank, 1);
  return Reshape(x, shape);
}

Tensor MergeToLast(const Tensor& x, const Dims& axes) {
  if (axes.empty()) return ExpandDims(x, -1);
  Dims last(axes.size());
  std::iota(last.begin(), last.end(), -std::ssize(axes));
  return Flatten(MoveAxes(x, axes, last), last[0], -1);
}

void AddShapeOps(OpTable& table) {
  table.AddPrimitive("ops.dim(x, axis: int)",
                     {.type = DimType,
                      .kernel = DimKernel,
                      .reads_shape_only = true,
                      .traits = {.rows = RowRule::kDim},
                      .batching = [](const Batch& b) { return Dim(b[0], b.axis() + 1); }});
  table.AddPrimitive("ops.reshape(x, shape: Shape)",
                     {.type = ReshapeType,
                      .is_view = Always,
                      .pullback = ReshapePullback,
                      .pushforward = Linear,
                      .traits = {.rows = RowRule::kReshape, .moves_elements = true},
                      .batching = BatchLeadingAxes});
  table.AddPrimitive("ops.expect_shape(x, shape: Shape)",
                     {.type = ExpectShapeType,
                      .is_view = Always,
                      .pullback = ReshapePullback,
                      .pushforward = Linear,
                      .traits = {.rows = RowRule::kExpectShape, .moves_elements = true},
                      .batching = BatchLeadingAxes});
  table.AddPrimitive(
      "ops.broadcast(x, shape: Shape)",
      {.type = BroadcastType,
       .kernel = BroadcastKernel,
       .is_view = KeepsSize,
       .pullback = [](const Primal& p, int,
                      const Tensor& g) { return SumToShape(g, ShapeOf(p[0])); },
       .pushforward = Linear,
       .traits = {.rows = RowRule::kBroadcast, .moves_elements = true},
       .batching = [](const Batch& b) { return BroadcastTo(b.Aligned(0, b.rank), b.Sizes()); }});
  table.AddPrimitive(
      "ops.permute(x, axes: Ints)",
      {.type = PermuteType,
       .kernel = PermuteKernel,
       .is_view = [](const OpSite& site) { return std::ranges::is_sorted(site.ints(0)); },
       .pullback = PermutePullback,
       .pushforward = Linear,
       .traits = {.rows = RowRule::kPermute, .moves_elements = true},
       .batching = BatchPermute});
  table.AddPrimitive("ops.concat(arrays: Tensors, axis: int)",
                     {.promotion = Promotion::kCommon,
                      .type = ConcatType,
                      .kernel = ConcatKernel,
                      .pullback = ConcatPullback,
                      .pushforward = Linear,
                      .traits = {.rows = RowRule::kConcat, .moves_elements = true},
                      .batching = BatchAllAlongAxes});
  table.Define("reshape(x, shape)", ReshapeOp);
  table.Define("flatten(x, start_dim=0, end_dim=-1)", FlattenOp);
  table.Define("expand_dims(x, axis=0)", ExpandAll);
  table.AddSpelling("unsqueeze", "expand_dims");
  table.Define("squeeze(x, axis=None)", SqueezeOp);
  table.Define("broadcast_to(x, shape)", BroadcastToOp);
  table.Define("permute_dims(x, axes=None)", PermuteDimsOp);
  table.AddSpelling("transpose", "permute_dims");
  table.AddSpelling("permute", "permute_dims");
  table.Define("matrix_transpose(x)", MatrixTransposeOp);
  table.AddSpelling("linalg.matrix_transpose", "matrix_transpose");
  table.Define("moveaxis(x, source, destination)", MoveAxes);
  table.AddSpelling("movedim", "moveaxis");
  table.Define("swapaxes(x, axis1, axis2)", SwapAxesOp);
  table.Define("concat(arrays, axis=0)", ConcatOp);
  table.AddSpelling("cat", "concat");
  table.AddSpelling("ravel", "flatten");
  table.AddSpelling("concatenate", "concat");
  table.Define("stack(arrays, axis=0)", StackOp);
}

}  // namespace tributary

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/cpu/reduce.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"
#include "tensor/ops/secrecy.h"

namespace tributary {
namespace {

Tensor Reduce(std::string_view op, const Tensor& x, const Axes& axes, bool keepdims) {
  const Dims sorted = SortedAxes(x, axes);
  const Tensor reduced = Apply(op, {x}, {sorted});
  return keepdims ? KeepDims(reduced, x, sorted) : reduced;
}

Tensor ReducedCount(const Tensor& x, const Axes& axes) {
  Shape sizes;
  for (const int64_t axis : SortedAxes(x, axes)) sizes.push_back(Dim(x, axis));
  return ElementCount(sizes);
}

void RequireOrdered(const TensorSpec& x, int64_t axis) {
  if (x.dtype == DType::kString) RequireNumeric(x);
  if (x.dims[axis] == 0)
    throw Error("shape", x, " is empty, so it has no largest or smallest element");
}

template <Reduction kReduction, bool kAllowsEmpty>
TensorSpec ReduceType(const OpSite& site) {
  const TensorSpec& x = site.operands[0];
  const Dims& axes = site.ints(0);
  if (std::ranges::adjacent_find(axes, std::greater_equal<>()) != axes.end()) {
    throw Error("shape", "an axis is repeated");
  }
  if (kReduction <= Reduction::kProduct || x.dtype == DType::kString) RequireNumeric(x);
  Dims dims = x.dims;
  for (size_t i = axes.size(); i-- > 0;) {
    const int axis = RequireAxis(x, axes[i]);
    if (!kAllowsEmpty) RequireOrdered(x, axis);
    dims.erase(dims.begin() + axis);
  }
  return x.With(dims);
}

const Dims& AxesOf(const Primal& p) { return std::get<Dims>(p.attributes[0]); }

// Multiplies `t`, which broadcasts to the operand, by the result's derivative in each element.
using Partials = Tensor (*)(const Primal& p, const Tensor& t);

Tensor SumPartials(const Primal& p, const Tensor& t) { return BroadcastTo(t, ShapeOf(p[0])); }

// Ties share the derivative equally.
Tensor ExtremePartials(const Primal& p, const Tensor& t) {
  const Tensor chosen = Equal(p[0], KeepDims(p.result, p[0], AxesOf(p))) | IsNan(p[0]);
  return Where(chosen, t / Sum(AsType(chosen, t.dtype()), AxesOf(p), {}, true), 0);
}

Tensor ProductPartials(const Primal& p, const Tensor& t) {
  const Shape shape = ShapeOf(p[0]);
  const Tensor others = ProductOfOthers(MergeToLast(p[0], AxesOf(p)));
  const Tensor places = MergeToLast(Reshape(Iota(ElementCount(shape)), shape), AxesOf(p));
  return t * Reshape(Scatter(ZerosLike(Flatten(p[0], 0, -1)), places, others, 0, true), shape);
}

template <Reduction kReduction, Partials kPartials,
          bool kAllowsEmpty = (kReduction <= Reduction::kProduct)>
void AddReduction(OpTable& table, std::string_view declaration) {
  table.AddPrimitive(
      declaration,
      {.type = ReduceType<kReduction, kAllowsEmpty>,
       .kernel =
           [](const OpSite& site) {
             return ReduceKernel(kReduction, site.operands[0], site.ints(0));
           },
       .is_view = KeepsSize,
       .pullback = [](const Primal& p, int,
                      const Tensor& g) { return kPartials(p, KeepDims(g, p[0], AxesOf(p))); },
       .pushforward = [](const Op&, const Primal& p,
                         const Tensors& t) { return Sum(kPartials(p, t[0]), AxesOf(p)); },
       // The one extreme that allows an empty axis only steadies a sum of exponentials.
       .traits = {.rows = RowRule::kReduce, .picks_element = !kAllowsEmpty},
       .batching = BatchAllAlongAxes});
}

// The axes that summing to `sizes` removes or shrinks. Requires known dimensions.
Dims BroadcastAxes(const Dims& dims, const Dims& sizes) {
  Dims axes;
  const int64_t extra = std::ssize(dims) - std::ssize(sizes);
  for (int64_t i = 0; i < std::ssize(dims); ++i) {
    if (i < extra || sizes[i - extra] != dims[i]) axes.push_back(i);
  }
  return axes;
}

TensorSpec SumToShapeType(const OpSite& site) {
  const TensorSpec& x = site.operands[0];
  RequireNumeric(x);
  bool fits = site.sizes.size() <= x.dims.size();
  for (int64_t i = 1; fits && i <= std::ssize(site.sizes); ++i) {
    fits = site.sizes.end()[-i] == 1 || Unify(site.sizes.end()[-i], x.dims.end()[-i]);
  }
  if (!fits) throw Error("shape", x, " cannot be summed to ", ToString(site.sizes));
  return x.With(site.sizes);
}

Tensor BatchSumToShape(const Batch& b) {
  Shape aligned = b.Sizes();
  aligned.insert(aligned.begin() + 1, b[0].rank() - aligned.size(), 1);
  return Reshape(SumToShape(b[0], aligned), b.Sizes());
}

TensorSpec ArgExtremeType(const OpSite& site) {
  const TensorSpec& x = site.operands[0];
  const int axis = RequireAxis(x, site.integer(0));
  RequireOrdered(x, axis);
  TensorSpec result{DType::kInt64, x.dims};
  result.dims.erase(result.dims.begin() + axis);
  return result;
}

template <bool kLargest>
Tensor ArgExtreme(const Tensor& x, std::optional<int64_t> axis, bool keepdims) {
  const Dims axes = SortedAxes(x, axis ? Axes({*axis}) : Axes());
  const Tensor found = Apply("ops.arg_extreme", {axis ? x : Flatten(x, 0, -1)},
                             {axis ? axes[0] : int64_t{0}, kLargest});
  return keepdims ? KeepDims(found, x, axes) : found;
}

Tensor SumAs(const Tensor& x, const Axes& axes, std::optional<DType> dtype, bool keepdims) {
  return Reduce("ops.sum", dtype ? AsType(x, *dtype) : Widened(x), axes, keepdims);
}

Tensor ProdOp(const Tensor& x, const Axes& axes, std::optional<DType> dtype, bool keepdims) {
  return Reduce("ops.product", dtype ? AsType(x, *dtype) : Widened(x), axes, keepdims);
}

Tensor CountNonzeroOp(const Tensor& x, const Axes& axes, bool keepdims) {
  return Sum(AsType(x, DType::kBool), axes, {}, keepdims);
}

Tensor VarOp(const Tensor& x, const Axes& axes, const Tensor& correction, bool keepdims) {
  const Tensor deviation = x - Mean(x, axes, true);
  return Sum(deviation * deviation, axes, {}, keepdims) /
         Maximum(ReducedCount(x, axes) - correction, 0);
}

Tensor StdOp(const Tensor& x, const Axes& axes, const Tensor& correction, bool keepdims) {
  if (!IsSecret(x)) return Sqrt(Var(x, axes, correction, keepdims));
  const Tensor centred = x - Mean(x, axes, true);
  const Tensor scale = ScaleOfSecret(centred, axes, 64);
  const Tensor deviation = Sqrt(Var(centred / scale, axes, correction, true)) * scale;
  return keepdims ? deviation : Squeeze(deviation, SortedAxes(x, axes));
}

Tensor LogSumExpOp(const Tensor& x, const Axes& axes, bool keepdims) {
  const Tensor largest = StopGradient(AsFloating(MaxOrZero(x, axes)));
  const Tensor shift = Where(IsFinite(largest), largest, 0);
  const Dims sorted = SortedAxes(x, axes);
  const Tensor result = shift + Log(Sum(Exp(x - KeepDims(shift, x, sorted)), axes));
  return keepdims ? KeepDims(result, x, sorted) : result;
}

Tensor MeanOp(const Tensor& x, const Axes& axes, bool keepdims) {
  return Sum(AsFloating(x), axes, {}, keepdims) / ReducedCount(x, axes);
}

Tensor MaxOp(const Tensor& x, const Axes& axes, bool keepdims) {
  return Reduce("ops.max", x, axes, keepdims);
}

Tensor AnyOp(const Tensor& x, const Axes& axes, bool keepdims) {
  return CountNonzero(x, axes, keepdims) > 0;
}

Tensor MinOp(const Tensor& x, const Axes& axes, bool keepdims) {
  return Reduce("ops.min", x, axes, keepdims);
}

Tensor AllOp(const Tensor& x, const Axes& axes, bool keepdims) {
  return LogicalNot(Any(LogicalNot(x), axes, keepdims));
}

}  // namespace

Dims SortedAxes(const Tensor& x, const Axes& axes) {
  Dims sorted(axes ? 0 : x.rank());
  std::iota(sorted.begin(), sorted.end(), 0);
  for (const int64_t axis : axes.value_or(Dims())) sorted.push_back(NormalAxis(axis, x.rank()));
  std::ranges::sort(sorted);
  return sorted;
}

Tensor KeepDims(const Tensor& reduced, const Tensor& x, const Dims& axes) {
  Shape shape = ShapeOf(x);
  for (const int64_t axis : axes) shape[axis] = 1;
  return Reshape(reduced, shape);
}

Tensor Widened(const Tensor& x) {
  return IsIntegerOrBool(x.dtype()) && x.dtype() != DType::kInt64 ? AsType(x, DType::kInt64) : x;
}

Tensor MaxOrZero(const Tensor& x, const Axes& axes, bool keepdims) {
  return Reduce("ops.max_or_zero", x, axes, keepdims);
}

Tensor SumToShape(const Tensor& x, const Shape& shape) {
  Tensors operands = {x};
  operands.insert(operands.end(), shape.begin(), shape.end());
  return Apply("ops.sum_to_shape", std::move(operands));
}

void AddReductionOps(OpTable& table) {
  AddReduction<Reduction::kSum, SumPartials>(table, "ops.sum(x, axes: Ints)");
  AddReduction<Reduction::kProduct, ProductPartials>(table, "ops.product(x, axes: Ints)");
  AddReduction<Reduction::kMax, ExtremePartials>(table, "ops.max(x, axes: Ints)");
  AddReduction<Reduction::kMax, ExtremePartials, true>(table, "ops.max_or_zero(x, axes: Ints)");
  AddReduction<Reduction::kMin, ExtremePartials>(table, "ops.min(x, axes: Ints)");
  table.AddPrimitive("ops.sum_to_shape(x, shape: Shape)",
                     {.type = SumToShapeType,
                      .kernel =
                          [](const OpSite& site) {
                            return ReduceKernel(Reduction::kSum, site.operands[0],
                                                BroadcastAxes(site.dims(0), site.sizes));
                          },
                      .is_view = KeepsSize,
                      .pullback = [](const Primal& p, int,
                                     const Tensor& g) { return BroadcastTo(g, ShapeOf(p[0])); },
                      .pushforward = Linear,
                      .traits = {.rows = RowRule::kSumToShape},
                      .batching = BatchSumToShape});
  table.AddPrimitive("ops.arg_extreme(x, axis: int, largest: bool)",
                     {.type = ArgExtremeType,
                      .kernel = ArgExtremeKernel,
                      .traits = {.rows = RowRule::kAlongAxis, .picks_element = true},
                      .batching = BatchAllAlongAxes});
  table.Define("sum(x, axis=None, dtype=None, keepdims=False)", SumAs);
  table.Define("prod(x, axis=None, dtype=None, keepdims=False)", ProdOp);
  table.Define("mean(x, axis=None, keepdims=False)", MeanOp);
  table.Define("var(x, axis=None, correction=0, keepdims=False)", VarOp);
  table.Define("std(x, axis=None, correction=0, keepdims=False)", StdOp);
  table.Define("max(x, axis=None, keepdims=False)", MaxOp);
  table.Define("min(x, axis=None, keepdims=False)", MinOp);
  table.Define("argmax(x, axis=None, keepdims=False)", ArgExtreme<true>);
  table.Define("argmin(x, axis=None, keepdims=False)", ArgExtreme<false>);
  table.Define("any(x, axis=None, keepdims=False)", AnyOp);
  table.Define("all(x, axis=None, keepdims=False)", AllOp);
  table.Define("count_nonzero(x, axis=None, keepdims=False)", CountNonzeroOp);
  table.Define("logsumexp(x, axis=None, keepdims=False)", LogSumExpOp);
  table.AddSpelling("amax", "max");
  table.AddSpelling("amin", "min");
}

}  // namespace tributary

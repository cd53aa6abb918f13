#include <limits>

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/cpu/bins.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"
#include "tensor/ops/secrecy.h"

namespace tributary {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// No secret is NaN, or could be made one.
Tensor NanOf(const Tensor& x) { return IsSecret(x) ? 0.0 : kNan; }

// Interpolates between the two nearest elements, as NumPy does by default.
Tensor QuantileOp(const Tensor& x, const Tensor& q, const Axes& axes, bool keepdims) {
  if (q.rank() > 1) RequireRank(q.spec(), 1, "q");
  Ensure((q >= 0) & (q <= 1), "a quantile is from 0 to 1");
  const Dims reduced = SortedAxes(x, axes);
  const Tensor sorted = Sort(MergeToLast(Strong(AsFloating(x)), reduced), -1);
  const Tensor last = Dim(sorted, -1) - 1;
  // The padding makes the quantile of an empty axis NaN, as its mean is.
  const Tensor padded = MoveAxis(PadAxis(sorted, -1, 0, 1, "constant", NanOf(x)), -1, 0);
  const Tensor place = AsType(q, DType::kFloat64) * Maximum(last, 0);
  const auto nearest = [&](const char* rounding) {
    return Take(padded, AsType(Apply(rounding, {place}), DType::kInt64), 0);
  };
  const Tensor low = nearest("floor");
  const Tensor high = nearest("ceil");
  const Tensor fraction = ExtendedTo(AsType(place - Floor(place), low.dtype()), low.rank());
  const Tensor between = Where(Equal(low, high) & IsInf(low), low, low + fraction * (high - low));
  Tensor result = Where(IsNan(Take(padded, last, 0)), NanOf(x), between);
  for (const int64_t axis : keepdims ? reduced : Dims())
    result = ExpandDims(result, q.rank() + axis);
  return result;
}

Tensor PercentileOp(const Tensor& x, const Tensor& q, const Axes& axes, bool keepdims) {
  return Quantile(x, AsType(q, DType::kFloat64) / 100, axes, keepdims);
}

Tensor MedianOp(const Tensor& x, const Axes& axes, bool keepdims) {
  return Quantile(x, 0.5, axes, keepdims);
}

Tensor NanSumOp(const Tensor& x, const Axes& axes, bool keepdims) {
  return Sum(Where(IsNan(x), 0, x), axes, {}, keepdims);
}

Tensor NanMeanOp(const Tensor& x, const Axes& axes, bool keepdims) {
  return NanSum(AsFloating(x), axes, keepdims) / Sum(Equal(x, x), axes, {}, keepdims);
}

Tensor NanVarOp(const Tensor& x, const Axes& axes, const Tensor& correction, bool keepdims) {
  const Tensor mean = NanMean(x, axes, true);
  const Tensor deviation = Where(IsNan(x), 0, Where(IsNan(x), 0, x) - mean);
  const Tensor count = AsType(Sum(Equal(x, x), axes, {}, keepdims), deviation.dtype());
  return Sum(deviation * deviation, axes, {}, keepdims) / Maximum(count - correction, 0);
}

Tensor NanStdOp(const Tensor& x, const Axes& axes, const Tensor& correction, bool keepdims) {
  return Sqrt(NanVar(x, axes, correction, keepdims));
}

template <bool kLargest>
Tensor NanExtreme(const Tensor& x, const Axes& axes, bool keepdims) {
  const auto extreme = [&](const Tensor& y) {
    return kLargest ? Max(y, axes, keepdims) : Min(y, axes, keepdims);
  };
  if (!IsFloating(x.dtype())) return extreme(x);
  const double worst = std::numeric_limits<double>::infinity() * (kLargest ? -1 : 1);
  const Tensor best = extreme(Where(IsNan(x), worst, x));
  return Where(All(IsNan(x), axes, keepdims), NanOf(x), best);
}

Tensor AverageOp(const Tensor& x, const Axes& axes, const std::optional<Tensor>& weights,
                 bool keepdims) {
  if (!weights) return Mean(x, axes, keepdims);
  const bool is_line = weights->rank() == 1 && axes && axes->size() == 1;
  const Shape shape = ShapeOf(is_line ? PositionsAlong(x, axes->front()) : x);
  const Tensor shaped = is_line ? Reshape(*weights, shape) : ExpectShape(*weights, shape);
  const Tensor total = Sum(AsFloating(x * shaped), axes, {}, keepdims);
  return total / Sum(BroadcastTo(shaped, ShapeOf(x)), axes, {}, keepdims);
}

Tensor CovOp(const Tensor& x, bool rowvar, const Tensor& correction) {
  if (x.rank() == 1) return Reshape(Cov(ExpandDims(x, 0), true, correction), {});
  RequireRank(x.spec(), 2, "the data");
  const Tensor variables = rowvar ? x : MatrixTranspose(x);
  const Tensor centred = variables - Mean(variables, Dims{1}, true);
  return Apply("ops.matmul", {centred, centred}, {false, true}) /
         Maximum(Dim(centred, 1) - correction, 0);
}

// With a `length`, the result has that static size, and a label outside it fails.
Tensor BincountOp(const Tensor& x, const std::optional<Tensor>& weights, const Tensor& minlength,
                  const std::optional<Tensor>& length) {
  RequireRank(x.spec(), 1, "the labels");
  if (length && !IsConstant(minlength, 0))
    throw Error("call", "minlength has no effect beside length");
  const Tensor size = AsIndex(
      length ? *length : Maximum(Max(PadAxis(Widened(x), 0, 1, 0, "constant", -1)) + 1, minlength));
  const Tensor terms = weights ? ExpectShape(Widened(*weights), ShapeOf(x)) : Tensor(1);
  const Tensor labels = CheckIndex(Widened(x), size, false);
  return Scatter(Full({size}, 0, terms.dtype()), labels, terms, 0, true);
}

TensorSpec AddToBinsType(const OpSite& site) {
  const std::span<const TensorSpec> operands = site.operands;
  if (operands[0].dtype != DType::kInt64 || operands[1].dtype != DType::kUint8 ||
      operands[2].dtype != DType::kInt64 || operands[3].dtype != DType::kInt64) {
    throw Error("type", "the bins must be uint8, and the totals, groups and values int64");
  }
  RequireRank(operands[1], 2, "the bins");
  RequireRank(operands[2], 2, "the groups");
  const int64_t rows = site.dims(1)[0];
  RequireShape({kUnknown, site.dims(1)[1], kUnknown, 2}, site.dims(0));
  RequireShape({rows, kUnknown}, site.dims(2));
  RequireShape({rows, site.dims(2)[1], 2}, site.dims(3));
  return operands[0];
}

}  // namespace

void AddStatisticsOps(OpTable& table) {
  table.AddPrimitive(
      "ops.add_to_bins(totals, bins, groups, values)",
      {.type = AddToBinsType, .kernel = AddToBinsKernel, .traits = {.rows = RowRule::kSumsBatch}});
  table.Define("median(x, axis=None, keepdims=False)", MedianOp);
  table.Define("quantile(x, q, axis=None, keepdims=False)", QuantileOp);
  table.Define("percentile(x, q, axis=None, keepdims=False)", PercentileOp);
  table.Define("average(x, axis=None, weights=None, *, keepdims=False)", AverageOp);
  table.Define("cov(x, *, rowvar=True, correction=1)", CovOp);
  table.Define("bincount(x, weights=None, minlength=0, *, length=None)", BincountOp);
  table.Define("nansum(x, axis=None, keepdims=False)", NanSumOp);
  table.Define("nanmean(x, axis=None, keepdims=False)", NanMeanOp);
  table.Define("nanvar(x, axis=None, correction=0, keepdims=False)", NanVarOp);
  table.Define("nanstd(x, axis=None, correction=0, keepdims=False)", NanStdOp);
  table.Define("nanmax(x, axis=None, keepdims=False)", NanExtreme<true>);
  table.Define("nanmin(x, axis=None, keepdims=False)", NanExtreme<false>);
}

}  // namespace tributary

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/cpu/reduce.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

namespace tributary {
namespace {

int64_t AxisOf(const Primal& p) { return std::get<int64_t>(p.attributes[0]); }
bool IsReverse(const Primal& p) { return std::get<bool>(p.attributes[1]); }

TensorSpec ScanType(const OpSite& site) {
  RequireSameDType(site);
  RequireNumeric(site.operands[0]);
  RequireAxis(site.operands[0], site.integer(0));
  RequireShape(site.dims(0), site.operands.back().dims);
  return site.operands[0];
}

// Each element's predecessor along `axis`, or its successor, and `fill` where there is none.
Tensor Shifted(const Tensor& x, int64_t axis, bool reverse, const Tensor& fill) {
  const Tensor padded = PadAxis(x, axis, reverse ? 0 : 1, reverse ? 1 : 0, "constant", fill);
  return ExpectShape(Narrow(padded, static_cast<int>(axis), reverse ? 1 : 0, Dim(x, axis)),
                     ShapeOf(x));
}

Tensor Recurrence(const Tensor& a, const Tensor& b, int64_t axis, bool reverse) {
  return Apply("ops.recurrence", {a, b}, {axis, reverse});
}

// The transpose of a linear recurrence is one that runs the other way.
Tensor RecurrencePullback(const Primal& p, int operand, const Tensor& g) {
  const Tensor of_b =
      Recurrence(Shifted(p[0], AxisOf(p), !IsReverse(p), 0), g, AxisOf(p), !IsReverse(p));
  return operand == 1 ? of_b : of_b * Shifted(p.result, AxisOf(p), IsReverse(p), 0);
}

Tensor RecurrencePushforward(const Op& op, const Primal& p, const Tensors& t) {
  const Tensor of_a =
      t[0].defined() ? t[0] * Shifted(p.result, AxisOf(p), IsReverse(p), 0) : Tensor();
  return Apply(op, {p[0], AddTangents(of_a, t[1])}, p.attributes);
}

Tensor CumulativeProduct(const Tensor& x, int64_t axis, bool reverse) {
  const Tensor is_start = Equal(PositionsAlong(x, axis), reverse ? Dim(x, axis) - 1 : 0);
  return Recurrence(x, Where(is_start, x, 0), axis, reverse);
}

template <bool kProduct>
Tensor Cumulative(const Tensor& x, std::optional<int64_t> axis, std::optional<DType> dtype,
                  bool include_initial) {
  const Tensor typed = dtype ? AsType(x, *dtype) : Widened(x);
  const Tensor lines = axis ? typed : Flatten(typed, 0, -1);
  const int64_t normal = NormalAxis(axis.value_or(0), lines.rank());
  const Tensor totals = kProduct ? CumulativeProduct(lines, normal, false)
                                 : Apply("ops.cumulative_sum", {lines}, {normal, false});
  return include_initial ? PadAxis(totals, normal, 1, 0, "constant", int{kProduct}) : totals;
}

Tensor DiffOp(const Tensor& x, int64_t n, int64_t axis, const std::optional<Tensor>& prepend,
              const std::optional<Tensor>& append) {
  constexpr int64_t kMaxOrder = 1000;
  if (n < 0 || n > kMaxOrder) throw Error("call", "n is from 0 to ", kMaxOrder);
  const int normal = NormalAxis(axis, x.rank());
  const auto end = [&](const Tensor& given) {
    if (given.rank() > 0) return given;
    Shape shape = ShapeOf(x);
    shape[normal] = 1;
    return Full(shape, given, CommonDType(x.spec(), given.spec()));
  };
  Tensor y = prepend ? Concat({end(*prepend), x}, axis) : x;
  if (append) y = Concat({y, end(*append)}, axis);
  for (int64_t i = 0; i < n; ++i) {
    const Tensor count = Maximum(Dim(y, axis) - 1, 0);
    const Tensor later = Narrow(y, normal, 1, count);
    const Tensor earlier = Narrow(y, normal, 0, count);
    y = y.dtype() == DType::kBool ? NotEqual(later, earlier) : later - earlier;
  }
  return y;
}

}  // namespace

Tensor ProductOfOthers(const Tensor& x) {
  const int64_t last = x.rank() - 1;
  const Tensor before = Shifted(CumulativeProduct(x, last, false), last, false, 1);
  return before * Shifted(CumulativeProduct(x, last, true), last, true, 1);
}

void AddCumulativeOps(OpTable& table) {
  table.AddPrimitive("ops.cumulative_sum(x, axis: int, reverse: bool)",
                     {.type = ScanType,
                      .kernel = CumulativeSumKernel,
                      .pullback =
                          [](const Primal& p, int, const Tensor& g) {
                            return Apply("ops.cumulative_sum", {g}, {AxisOf(p), !IsReverse(p)});
                          },
                      .pushforward = Linear,
                      .traits = {.rows = RowRule::kAlongAxis},
                      .batching = BatchAllAlongAxes});
  table.AddPrimitive("ops.recurrence(a, b, axis: int, reverse: bool)",
                     {.type = ScanType,
                      .kernel = RecurrenceKernel,
                      .pullback = RecurrencePullback,
                      .pushforward = RecurrencePushforward,
                      .batching = BatchAllAlongAxes});
  table.Define("cumulative_sum(x, axis=None, dtype=None, include_initial=False)",
               Cumulative<false>);
  table.Define("cumulative_prod(x, axis=None, dtype=None, include_initial=False)",
               Cumulative<true>);
  table.Define("diff(x, n=1, axis=-1, prepend=None, append=None)", DiffOp);
  table.AddSpelling("cumsum", "cumulative_sum");
  table.AddSpelling("cumprod", "cumulative_prod");
}

}  // namespace tributary

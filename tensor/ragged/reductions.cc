#include <algorithm>
#include <functional>

#include "tensor/ragged/lowerings.h"

namespace tributary::ragged {
namespace {

Unsupported AcrossRows() { return Unsupported("rows of different lengths do not line up"); }

Tensor Recurrence(const Rows& rows, const Tensor& a, const Tensor& b, bool reverse) {
  return Apply("ops.segment_recurrence", {a, b, rows.offsets}, {reverse});
}

// The last of each row's running products, which has a derivative at zeros too.
Tensor RowProducts(const Rows& rows) {
  const Tensor is_first = ExtendedTo(Equal(rows.positions(), 0), rows.values.rank());
  const Tensor running = Recurrence(rows, rows.values, Where(is_first, rows.values, 0), false);
  const Tensor lengths = rows.lengths();
  const Tensor ends = rows.starts() + lengths;
  return Take(PadAxis(running, 0, 1, 0, "constant", 1), Where(lengths > 0, ends, 0), 0);
}

// Inner axes go first, so that the ragged one is reduced on fewer elements.
Tensor Reduce(const Op& op, const Tensor& x, const Dims& axes) {
  if (std::ranges::adjacent_find(axes, std::greater_equal<>()) != axes.end())
    throw Error("shape", "an axis is repeated");
  const auto has = [&axes](int64_t axis) { return std::ranges::count(axes, axis) > 0; };
  if (has(0) && !has(1)) throw AcrossRows();
  Dims inner;
  for (const int64_t axis : axes) {
    if (axis > (has(0) ? 0 : 1)) inner.push_back(axis - 1);
  }
  Rows rows = Rows::Of(x);
  if (has(0)) return Apply(op, {rows.values}, {inner});
  if (has(1) && IsRagged(rows.values)) {
    if (!has(2)) throw AcrossRows();
    return Reduce(op, Flatten(x, 1, 2), inner);
  }
  if (!inner.empty()) rows.values = Apply(op, {rows.values}, {inner});
  if (!has(1)) return rows.Packed();
  if (op.name() == "ops.product") return RowProducts(rows);
  return Apply("ops.segment_" + op.name().substr(4), {rows.values, rows.offsets});
}

Handled Reduction(const BoundOp& call) {
  return Reduce(call.op(), *call.Get<Tensor>("x"), *call.Get<Dims>("axes"));
}

// What `mean` and `var` reduce, where that has a ragged axis.
class Sample {
 public:
  explicit Sample(const BoundOp& call)
      : x_(AsFloating(*call.Get<Tensor>("x"))),
        axes_(SortedAxes(x_, call.Get<Dims>("axis") ? Axes(*call.Get<Dims>("axis")) : Axes())),
        keepdims_(*call.Get<bool>("keepdims")) {}

  bool is_ragged() const {
    return std::ranges::any_of(
        axes_, [this](int64_t axis) { return axis >= 1 && axis <= x_.spec().ragged_depth; });
  }
  Tensor Deviations() const { return x_ - Mean(x_, axes_, true); }
  Tensor Total(const Tensor& terms) const { return Sum(terms, axes_, {}, keepdims_); }
  Tensor Total() const { return Total(x_); }

  // How many elements each total has, shaped to broadcast with the totals.
  Tensor Count() const {
    const int depth = x_.spec().ragged_depth;
    Tensor each = 1;
    Dims outer;
    for (const int64_t axis : axes_) {
      if (axis > depth) each = each * Dim(x_, axis);
      if (axis < depth) outer.push_back(axis);
    }
    const Tensor counts = Sum(Lengths(x_, depth), outer, {}, keepdims_) * each;
    const int rank = keepdims_ ? x_.rank() : x_.rank() - static_cast<int>(axes_.size());
    return ExtendedTo(AsType(counts, x_.dtype()), rank);
  }

 private:
  Tensor x_;
  Dims axes_;
  bool keepdims_;
};

Handled RowMean(const BoundOp& call) {
  const Sample sample(call);
  if (!sample.is_ragged()) return std::nullopt;
  const Tensor total = sample.Total();
  return total / sample.Count();
}

Handled RowVariance(const BoundOp& call) {
  const Sample sample(call);
  if (!sample.is_ragged()) return std::nullopt;
  const Tensor total = sample.Total(Square(sample.Deviations()));
  return total / Maximum(sample.Count() - *call.Get<Tensor>("correction"), 0);
}

// For a primitive along one axis, which `kAlongRows` computes where that is the ragged one.
template <Tensor (*kAlongRows)(const BoundOp&, const Rows&)>
Handled AlongAxis(const BoundOp& call) {
  const int64_t axis = *call.Get<int64_t>("axis");
  if (axis > 1) return OnInnerAxis(call);
  const Rows rows = FirstRows(call.tensors());
  if (axis == 0 || IsRagged(rows.values)) throw AcrossRows();
  return kAlongRows(call, rows);
}

Tensor FirstExtreme(const BoundOp& call, const Rows& rows) {
  const Tensor& x = rows.values;
  const char* const extreme = *call.Get<bool>("largest") ? "ops.segment_max" : "ops.segment_min";
  const Tensor is_extreme = Equal(x, rows.Spread(Apply(extreme, {x, rows.offsets})));
  const Tensor chosen = is_extreme | IsNan(x);
  const Tensor positions = ExtendedTo(rows.positions(), x.rank());
  return Apply("ops.segment_min", {Where(chosen, positions, rows.total()), rows.offsets});
}

// Sorts all values, and then stably by their rows.
Tensor Order(const BoundOp& call, const Rows& rows) {
  const Tensor by_value = ArgSort(rows.values, 0, *call.Get<bool>("descending"));
  const Tensor by_row = ArgSort(Take(rows.Spread(Iota(rows.count())), by_value, 0), 0);
  const Tensor starts = ExtendedTo(rows.Spread(rows.starts()), rows.values.rank());
  return rows.With(TakeAlongAxis(by_value, by_row, 0) - starts);
}

Tensor RunningSum(const BoundOp& call, const Rows& rows) {
  return rows.With(
      Recurrence(rows, OnesLike(rows.values), rows.values, *call.Get<bool>("reverse")));
}

Tensor RowRecurrence(const BoundOp& call, const Rows& rows) {
  const Tensor a = rows.ValuesOf(*call.Get<Tensor>("a"));
  const Tensor b = rows.ValuesOf(*call.Get<Tensor>("b"));
  return rows.With(Recurrence(rows, a, b, *call.Get<bool>("reverse")));
}

}  // namespace

void AddReductions(Lowerings& lowerings) {
  lowerings.insert({
      {"mean", RowMean},
      {"var", RowVariance},
      {"ops.arg_extreme", AlongAxis<FirstExtreme>},
      {"ops.argsort", AlongAxis<Order>},
      {"ops.cumulative_sum", AlongAxis<RunningSum>},
      {"ops.max", Reduction},
      {"ops.max_or_zero", Reduction},
      {"ops.min", Reduction},
      {"ops.product", Reduction},
      {"ops.recurrence", AlongAxis<RowRecurrence>},
      {"ops.sum", Reduction},
  });
}

}  // namespace tributary::ragged

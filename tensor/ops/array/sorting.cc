#include "tensor/cpu/sorting.h"

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/cpu/selection.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

namespace tributary {
namespace {

TensorSpec ArgSortType(const OpSite& site) {
  RequireAxis(site.operands[0], site.integer(0));
  return {DType::kInt64, site.dims(0)};
}

TensorSpec SearchType(const OpSite& site) {
  RequireSameDType(site);
  RequireRank(site.operands[0], 1, "the sorted array");
  return {DType::kInt64, site.dims(1)};
}

TensorSpec SortColumnsType(const OpSite& site) {
  RequireFloating(site.operands[0]);
  RequireAxis(site.operands[0], 0);
  return site.operands[0];
}

TensorSpec LargestType(const OpSite& site) {
  const TensorSpec& x = site.operands[0];
  RequireFloating(x);
  RequireRank(x, 1, "the array");
  if (site.sizes.size() != 1 || (x.dims[0] != kUnknown && site.sizes[0] > x.dims[0]))
    throw Error("shape", "there must be one count, of at most the elements of ", x);
  return {DType::kInt64, site.sizes};
}

Tensor Order(const Tensor& x, int64_t axis, bool descending) {
  return Apply("ops.argsort", {x}, {int64_t{NormalAxis(axis, x.rank())}, descending});
}

// Both are always stable.
Tensor ArgSortOp(const Tensor& x, int64_t axis, bool descending, bool /*stable*/) {
  return Order(x, axis, descending);
}
Tensor StableSort(const Tensor& x, int64_t axis, bool descending, bool /*stable*/) {
  return TakeAlongAxis(x, Order(x, axis, descending), axis);
}

Tensors TopKOp(const Tensor& x, const Tensor& k, int64_t axis, bool largest) {
  const Tensor indices = Narrow(Order(x, axis, largest), NormalAxis(axis, x.rank()), 0, AsIndex(k));
  return {TakeAlongAxis(x, indices, axis), indices};
}

Tensor Search(const Tensor& x, const Tensor& values, const std::string& side,
              const std::optional<Tensor>& sorter) {
  if (side != "left" && side != "right") throw Error("call", "side is \"left\" or \"right\"");
  return Apply("ops.searchsorted", {sorter ? Take(x, *sorter, 0) : x, values}, {side == "right"});
}

Tensors NonzeroOp(const Tensor& x) {
  if (x.rank() == 0) RequireRank(x.spec(), 1, "the array");
  Tensor rest = TruePositions(AsType(Flatten(x, 0, -1), DType::kBool));
  Tensors indices(x.rank());
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    indices[axis] = Remainder(rest, Dim(x, axis));
    rest = FloorDivide(rest, Dim(x, axis));
  }
  indices[0] = rest;
  return indices;
}

Tensor ArgWhereOp(const Tensor& x) { return Stack(Nonzero(x), 1); }

Tensor IsInOp(const Tensor& x, const Tensor& candidates, bool invert) {
  const Tensor sorted = Sort(Flatten(candidates, 0, -1), 0);
  const Tensor first = SearchSorted(sorted, x);
  const Tensor found = (SearchSorted(sorted, x, "right") > first) & Equal(x, x);
  return invert ? LogicalNot(found) : found;
}

// The runs of equal elements that sorting makes. Each NaN is a run of its own.
class Runs {
 public:
  explicit Runs(const Tensor& x) : x_(x), order_(Order(Flatten(x, 0, -1), 0, false)) {
    const Tensor sorted = Take(x, order_, std::nullopt);
    const Tensor places = PositionsAlong(sorted, 0);
    is_start_ = Equal(places, 0) | NotEqual(sorted, Take(sorted, Maximum(places - 1, 0), 0));
    starts_ = TruePositions(is_start_);
  }

  Tensor Indices() const { return Take(order_, starts_, 0); }
  Tensor Values() const { return Take(x_, Indices(), std::nullopt); }
  Tensor Inverse() const {
    return Reshape(Scatter(order_, order_, Numbers(), 0, false), ShapeOf(x_));
  }
  Tensor Counts() const { return Scatter(ZerosLike(starts_), Numbers(), 1, 0, true); }

 private:
  // Of the run that each sorted element is in.
  Tensor Numbers() const { return CumulativeSum(Widened(is_start_), 0) - 1; }

  Tensor x_;
  Tensor order_;
  Tensor is_start_;
  Tensor starts_;
};

Tensor UniqueValuesOp(const Tensor& x) { return Runs(x).Values(); }

Tensors UniqueCountsOp(const Tensor& x) {
  const Runs runs(x);
  return {runs.Values(), runs.Counts()};
}

Tensors UniqueInverseOp(const Tensor& x) {
  const Runs runs(x);
  return {runs.Values(), runs.Inverse()};
}

Tensors UniqueAllOp(const Tensor& x) {
  const Runs runs(x);
  return {runs.Values(), runs.Indices(), runs.Inverse(), runs.Counts()};
}

}  // namespace

void AddSortingOps(OpTable& table) {
  table.AddPrimitive("ops.argsort(x, axis: int, descending: bool)",
                     {.type = ArgSortType,
                      .kernel = ArgSortKernel,
                      .traits = {.rows = RowRule::kAlongAxis},
                      .batching = BatchAllAlongAxes});
  table.AddPrimitive("ops.searchsorted(sorted, values, right: bool)",
                     {.promotion = Promotion::kComparison,
                      .type = SearchType,
                      .kernel = SearchSortedKernel,
                      .traits = {.rows = RowRule::kSearch},
                      .batching = [](const Batch& b) {
                        return b.is_mapped[0] ? Tensor() : Apply(b.op, b.operands, b.attributes);
                      }});
  table.AddPrimitive("ops.sort_columns(x)",
                     {.type = SortColumnsType,
                      .kernel = SortColumnsKernel,
                      .fallback = [](const Application& a) { return Sort(a[0], 0); },
                      .batching = [](const Batch& b) { return Sort(b[0], 1); }});
  table.AddPrimitive(
      "ops.largest(x, count: Shape)",
      {.type = LargestType, .kernel = LargestKernel, .fallback = [](const Application& a) {
         return Sort(Narrow(Order(Abs(a[0]), 0, true), 0, 0, a[1]), 0);
       }});
  table.Define("argsort(x, axis=-1, descending=False, stable=True)", ArgSortOp);
  table.Define("sort(x, axis=-1, descending=False, stable=True)", StableSort);
  table.Define("topk(x, k, axis=-1, largest=True)", TopKOp, {"values", "indices"});
  table.Define("searchsorted(x1, x2, side='left', sorter=None)", Search);
  table.Define("nonzero(x)", NonzeroOp);
  table.Define("argwhere(x)", ArgWhereOp);
  table.Define("isin(x1, x2, *, invert=False)", IsInOp);
  table.Define("unique_values(x)", UniqueValuesOp);
  table.Define("unique_counts(x)", UniqueCountsOp, {"values", "counts"});
  table.Define("unique_inverse(x)", UniqueInverseOp, {"values", "inverse_indices"});
  table.Define("unique_all(x)", UniqueAllOp, {"values", "indices", "inverse_indices", "counts"});
  table.AddSpelling("unique", "unique_values");
  table.AddSpelling("top_k", "topk");
}

}  // namespace tributary

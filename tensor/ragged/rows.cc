#include "tensor/ragged/rows.h"

#include <algorithm>
#include <utility>

#include "tensor/dispatch.h"

namespace tributary::ragged {
namespace {

Tensor OffsetsOf(const Tensor& lengths) { return CumulativeSum(lengths, 0, {}, true); }

}  // namespace

Unsupported::Unsupported(std::string reason, std::string_view op)
    : Error(Error("ragged", op, " is not defined on ragged rows: ", reason)
                .Help("tb.ragged has their lengths, their values and to_padded")),
      reason_(std::move(reason)) {}

void RequireRows(const TensorSpec& spec) {
  if (spec.is_scalar()) throw Error("ragged", "a row needs a dimension, so it cannot be ", spec);
}

Rows Rows::Of(const Tensor& x) {
  if (IsRagged(x)) {
    const Tensor values = Apply("ops.ragged_values", {x});
    return {values, Apply("ops.ragged_offsets", {x})};
  }
  if (x.rank() < 2) throw Error("ragged", "expected a batch of rows, not ", x.spec());
  const Tensor starts = Iota(Dim(x, 0) + 1);
  const Tensor offsets = starts * Dim(x, 1);
  return {Flatten(x, 0, 1), offsets};
}

Rows Rows::OfLengths(const Tensor& values, const Tensor& lengths) {
  return {values, OffsetsOf(lengths)};
}

Rows Rows::Gathered(const Tensor& values, const Tensor& starts, const Tensor& lengths,
                    const Tensor& step) {
  const Tensor offsets = OffsetsOf(lengths);
  const Tensor total = Take(offsets, -1, 0);
  const Tensor shifts = SegmentRepeat(starts - SegmentStarts(offsets) * step, offsets, total);
  return {Take(values, Iota(total) * step + shifts, 0), offsets};
}

Tensor Rows::With(const Tensor& other_values) const {
  return Apply("ops.ragged", {other_values, offsets});
}

Tensor Rows::positions() const {
  const Tensor first = Spread(starts());
  return Iota(total()) - first;
}

Tensor Rows::ValuesOf(const Tensor& x) const {
  const Rows other = Of(x);
  if (!other.offsets.Is(offsets)) Apply("ops.same_offsets", {offsets, other.offsets});
  return other.values;
}

Tensor Rows::Aligned(const Tensor& x, int rank) const {
  if (x.rank() > rank || (IsRagged(x) && x.rank() < rank))
    throw Unsupported(absl::StrCat("broadcasting with ", x.spec(), " would move the ragged axis"));
  if (IsRagged(x)) return ValuesOf(x);
  const int axis = x.rank() - (rank - 1);
  if (axis < 0) return x;
  if (!Unify(x.dims()[axis], 1)) {
    throw Error("ragged", "axis ", axis, " of ", x.spec(),
                " meets a ragged axis, so its size must be 1")
        .Help("one value for each row has the shape (rows, 1), as keepdims=True gives");
  }
  Shape shape = ShapeOf(x);
  shape[axis] = 1;
  const Tensor checked = ExpectShape(x, shape);
  if (axis == 0) return checked;
  shape.erase(shape.begin() + 1);
  const Tensor per_row = Reshape(checked, shape);
  if (x.dims()[0] == 1) return per_row;
  shape[0] = count();
  return Spread(BroadcastTo(per_row, shape));
}

Rows FirstRows(const Tensors& tensors) {
  const auto first = std::ranges::find_if(tensors, IsRagged);
  if (first != tensors.end()) return Rows::Of(*first);
  throw Unsupported("the size of a ragged axis is not one number");
}

}  // namespace tributary::ragged

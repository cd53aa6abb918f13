#include <algorithm>

#include "tensor/ops/declare.h"
#include "tensor/ragged/lowerings.h"
#include "tensor/subscript.h"

namespace tributary::ragged {
namespace {

// The cost of these functions grows only with the rows that they select, so batches are cheap.

Tensor RowRange(const Rows& rows, const Tensor& start, const Tensor& count) {
  const Tensor offsets = Narrow(rows.offsets, 0, start, count + 1);
  const Tensor first = Take(offsets, 0, 0);
  const Tensor values = Narrow(rows.values, 0, first, Take(offsets, -1, 0) - first);
  return Rows{values, offsets - first}.Packed();
}

Tensor ChosenRows(const Rows& rows, const Tensor& indices) {
  if (indices.rank() > 1) throw Unsupported("rows are chosen by one number, or by a list of them");
  const Tensor checked = CheckIndex(indices, rows.count(), true);
  const Tensor starts = Take(rows.offsets, checked, 0);
  const Tensor lengths = Take(rows.offsets, checked + 1, 0) - starts;
  return indices.rank() == 0 ? Narrow(rows.values, 0, starts, lengths)
                             : Rows::Gathered(rows.values, starts, lengths).Packed();
}

// Where in the values each row's `indices` are. Their first axis is the row's, or broadcasts to it.
Tensor Places(const Rows& rows, const Tensor& indices) {
  if (!IsInteger(indices.dtype()))
    throw Error("type", "indices must be integers, not ", indices.spec());
  const Tensor lengths = ExtendedTo(rows.lengths(), indices.rank());
  const Tensor wrapped = Where(indices < 0, indices + lengths, indices);
  Ensure((wrapped >= 0) & (wrapped < lengths), "an index is out of range for one of the rows");
  return ExtendedTo(rows.starts(), indices.rank()) + wrapped;
}

Tensor FromEachRow(const Rows& rows, const Tensor& indices) {
  return Take(rows.values, Places(rows, ExpandDims(indices, 0)), 0);
}

Handled TakeRows(const BoundOp& call) {
  const Tensor& x = *call.Get<Tensor>("x");
  const Tensor& indices = *call.Get<Tensor>("indices");
  const int64_t axis = *call.Get<int64_t>("axis");
  if (IsRagged(indices)) {
    if (IsRagged(x) || axis > 0)
      throw Unsupported("ragged indices read the first axis of a dense array, or take_along_axis");
    return OnValues(call);
  }
  if (axis > 1) return OnInnerAxis(call);
  return axis == 0 ? ChosenRows(Rows::Of(x), indices) : FromEachRow(Rows::Of(x), indices);
}

Handled NarrowRows(const BoundOp& call) {
  const Tensors operands = call.tensors();
  const int64_t axis = *call.Get<int64_t>("axis");
  const int64_t step = *call.Get<int64_t>("step");
  if (axis > 1) return OnInnerAxis(call);
  const Rows rows = FirstRows(operands);
  if (operands.size() != 3 || operands[2].overrides()) return std::nullopt;
  if (axis == 0 && step == 1) return RowRange(rows, operands[1], operands[2]);
  const Tensor indices = operands[1] + Iota(operands[2]) * step;
  return axis == 0 ? ChosenRows(rows, indices) : FromEachRow(rows, indices);
}

Handled SliceRows(const BoundOp& call) {
  const Tensor& x = *call.Get<Tensor>("x");
  const int axis = NormalAxis(*call.Get<int64_t>("axis"), x.rank());
  if (!IsRagged(x) || axis == 0) return std::nullopt;
  const auto given = [&call](const char* name) {
    const Tensor* const bound = call.Get<Tensor>(name);
    return bound ? std::optional(*bound) : std::nullopt;
  };
  const SliceIndex slice{given("start"), given("stop"), given("step")};
  const Rows rows = Rows::Of(x);
  if (axis > 1)
    return rows.With(SliceInDim(rows.values, slice.start, slice.stop, slice.step, axis - 1));
  const auto [start, count, step] = slice.Within(rows.lengths());
  const Tensor starts = rows.starts() + start;
  return Rows::Gathered(rows.values, starts, BroadcastTo(count, ShapeOf(starts)), step).Packed();
}

Handled TakeAlongRows(const BoundOp& call) {
  const Tensor& x = *call.Get<Tensor>("x");
  const Tensor& indices = *call.Get<Tensor>("indices");
  RequireRank(indices.spec(), x.rank(), "indices");
  const int axis = NormalAxis(*call.Get<int64_t>("axis"), x.rank());
  if (axis == 0) throw Unsupported("rows of different lengths do not line up");
  if (axis > 1) {
    const Rows rows = FirstRows({x, indices});
    const Tensor values = rows.Aligned(x, x.rank());
    return rows.With(TakeAlongAxis(values, rows.Aligned(indices, x.rank()), axis - 1));
  }
  const Rows rows = Rows::Of(x);
  const Tensor places = Places(rows, indices);
  const Tensor taken = TakeAlongAxis(rows.values, Flatten(places, 0, 1), 0);
  Shape shape = ShapeOf(taken);
  shape[0] = Dim(places, 1);
  shape.insert(shape.begin(), rows.count());
  return Reshape(taken, shape);
}

// A dense part has rows of one length.
Handled Join(const BoundOp& call) {
  const Tensors parts = call.tensors();
  const int64_t axis = *call.Get<int64_t>("axis");
  for (const Tensor& part : parts) {
    if (part.rank() == parts[0].rank() && (axis < 2 || IsRagged(part))) continue;
    throw Error("ragged", parts[0].spec(), " and ", part.spec(), " cannot be joined along axis ",
                axis);
  }
  if (axis > 1) return OnInnerAxis(call);
  Tensors values, starts, lengths;
  Tensor before = 0;
  for (const Tensor& part : parts) {
    const Rows rows = Rows::Of(part);
    values.push_back(rows.values);
    lengths.push_back(rows.lengths());
    if (axis == 0) continue;
    Ensure(Equal(rows.count(), Dim(lengths[0], 0)), "rows are joined only to as many rows");
    starts.push_back(rows.starts() + before);
    before = before + rows.total();
  }
  const Tensor all = Concat(values);
  if (axis == 0) return Rows::OfLengths(all, Concat(lengths)).Packed();
  const Tensor table = Stack(lengths, 1);
  const Tensor interleaved = Flatten(Stack(starts, 1));
  const Rows pieces = Rows::Gathered(all, interleaved, Flatten(table));
  return Rows::OfLengths(pieces.values, Sum(table, 1)).Packed();
}

// It splits by halves, since the gradient of a row is as large as the tensor that it was taken
// from.
void AppendRows(const Tensor& x, int64_t count, Tensors& all) {
  if (count == 1) return all.push_back(Take(x, 0, 0));
  AppendRows(Narrow(x, 0, 0, count / 2), count / 2, all);
  AppendRows(Narrow(x, 0, count / 2, count - count / 2), count - count / 2, all);
}

Handled Unbind(const BoundOp& call) {
  const Tensor& x = *call.Get<Tensor>("x");
  if (NormalAxis(*call.Get<int64_t>("axis"), x.rank()) > 0 || x.dims()[0] <= 0) return std::nullopt;
  Tensors all;
  AppendRows(x, x.dims()[0], all);
  return all;
}

}  // namespace

void AddIndexing(Lowerings& lowerings) {
  lowerings.insert({
      {"slice_in_dim", SliceRows},
      {"take_along_axis", TakeAlongRows},
      {"unstack", Unbind},
      {"ops.check_index", OnValues},
      {"ops.concat", Join},
      {"ops.narrow", NarrowRows},
      {"ops.searchsorted",
       [](const BoundOp& call) {
         return IsRagged(*call.Get<Tensor>("sorted")) ? std::nullopt : OnValues(call);
       }},
      {"ops.take", TakeRows},
  });
}

}  // namespace tributary::ragged

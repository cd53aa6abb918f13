#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"
#include "tensor/subscript.h"

namespace tributary {
namespace {

// A tuple of arrays is written out, so its length is bounded as a loop's unrolling is.
constexpr int64_t kMaxParts = 10'000;

int64_t CheckedParts(int64_t count) {
  if (count > kMaxParts) throw Error("limit", "an array splits into at most ", kMaxParts, " parts");
  return count;
}

Tensor RepeatOp(const Tensor& x, const Tensor& repeats, std::optional<int64_t> axis) {
  if (!axis) return Repeat(Flatten(x, 0, -1), repeats, 0);
  const Tensor size = Dim(x, *axis);
  if (repeats.rank() == 0) {
    const Tensor times = AsIndex(repeats);
    return Take(x, FloorDivide(Iota(size * times), Maximum(times, 1)), axis);
  }
  if (!IsInteger(repeats.dtype()))
    throw Error("type", "repeats must be integers, not ", repeats.spec());
  const Tensor counts = BroadcastTo(Widened(repeats), {size});
  Ensure(counts >= 0, "an element cannot be repeated a negative number of times");
  const Tensor places = Iota(Sum(counts));
  return Take(x, SearchSorted(CumulativeSum(counts, 0), places, "right"), axis);
}

Tensor RollOp(const Tensor& x, const Shape& shifts, const Axes& axes) {
  if (!axes) return Reshape(Roll(Flatten(x, 0, -1), shifts, Dims(shifts.size(), 0)), ShapeOf(x));
  if (shifts.size() != 1 && shifts.size() != axes->size())
    throw Error("call", "there must be one shift, or one for each axis");
  Tensor rolled = x;
  for (size_t i = 0; i < axes->size(); ++i) {
    const Tensor size = Dim(x, (*axes)[i]);
    const Tensor sources = Iota(size) - shifts[shifts.size() == 1 ? 0 : i];
    rolled = Take(rolled, Remainder(sources, Maximum(size, 1)), (*axes)[i]);
  }
  return rolled;
}

Tensor TileOp(const Tensor& x, const Shape& repetitions) {
  Tensor tiled = x;
  while (tiled.rank() < std::ssize(repetitions)) tiled = ExpandDims(tiled, 0);
  for (int64_t axis = -std::ssize(repetitions); axis < 0; ++axis) {
    const Tensor copies = ExpandDims(tiled, axis - 1);
    Shape shape = ShapeOf(copies);
    shape.end()[axis - 1] = repetitions.end()[axis];
    tiled = Flatten(BroadcastTo(copies, shape), axis - 1, axis);
  }
  return tiled;
}

Tensors UnstackOp(const Tensor& x, int64_t axis) {
  const int64_t count = CheckedParts(RequireConstantInts(Dim(x, axis), "the size of the axis")[0]);
  Tensors parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back(Take(x, i, axis));
  return parts;
}

// As in NumPy, it splits into a number of equal parts, or at a list of positions.
Tensors SplitOp(const Tensor& x, const Tensor& where, int64_t axis) {
  const Tensor size = Dim(x, axis);
  Tensors ends;
  if (where.rank() == 0) {
    const int64_t count = CheckedParts(RequireConstantInts(where, "the number of parts")[0]);
    if (count < 1) throw Error("call", "there must be at least one part");
    Ensure(Equal(Remainder(size, count), 0), "the array does not split into equal parts");
    for (int64_t i = 1; i < count; ++i) ends.push_back(FloorDivide(size, count) * i);
  } else {
    for (const Tensor& end : Unstack(where, 0)) ends.push_back(AsIndex(end));
  }
  ends.push_back(size);
  Tensors parts;
  std::vector<Index> indices(NormalAxis(axis, x.rank()) + 1, SliceIndex{});
  for (size_t i = 0; i < ends.size(); ++i) {
    indices.back() = SliceIndex{i == 0 ? 0 : ends[i - 1], ends[i]};
    parts.push_back(Subscript(x, indices));
  }
  return parts;
}

Tensors BroadcastArraysOp(const Tensors& arrays) {
  Shape shape;
  for (const Tensor& x : arrays) shape = BroadcastShapes(shape, ShapeOf(x));
  Tensors spread;
  for (const Tensor& x : arrays) spread.push_back(BroadcastTo(x, shape));
  return spread;
}

// Joins along `kAxis`, or the only axis, after giving each array `kRank` dimensions at least.
template <int kRank, int kAxis>
Tensor StackAlong(const Tensors& arrays) {
  Tensors parts = arrays;
  for (Tensor& part : parts) {
    while (part.rank() < kRank) part = ExpandDims(part, kAxis == 1 ? -1 : 0);
  }
  return Concat(parts, parts.empty() || parts[0].rank() == 1 ? 0 : kAxis);
}

void CheckPaddingValue(const std::string& mode, const Tensor& value) {
  if (mode != "constant" && !IsConstant(value, 0))
    throw Error("call", "a value to pad with has no effect in the mode \"", mode, "\"");
}

// NumPy's padding takes one width, a pair, or a pair for each axis.
Tensor PadOp(const Tensor& x, const Tensor& widths, const std::string& mode, const Tensor& value) {
  CheckPaddingValue(mode, value);
  const Tensors pairs = Unstack(BroadcastTo(widths, {x.rank(), 2}), 0);
  Tensor padded = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Tensors pair = Unstack(pairs[axis], 0);
    padded = PadAxis(padded, axis, AsIndex(pair[0]), AsIndex(pair[1]), mode, value);
  }
  return padded;
}

// PyTorch's padding takes the widths before and after each axis, starting from the last axis. A
// negative width removes elements.
Tensor PadFromLast(const Tensor& x, const Shape& widths, const std::string& mode,
                   const std::optional<Tensor>& value) {
  if (widths.size() % 2 != 0) throw Error("call", "pad has two widths for each axis");
  if (value) CheckPaddingValue(mode, *value);
  const std::string ours = mode == "replicate" ? "edge" : mode == "circular" ? "wrap" : mode;
  Tensor padded = x;
  for (int i = 0; i < std::ssize(widths); i += 2) {
    const int axis = NormalAxis(-1 - i / 2, x.rank());
    const Tensor size = Dim(x, axis) + widths[i] + widths[i + 1];
    const Tensor before = Maximum(widths[i], 0);
    padded = PadAxis(padded, axis, before, Maximum(widths[i + 1], 0), ours, value.value_or(0));
    if (!size.is_dense() || size.As<int64_t>() != padded.dims()[axis])
      padded = Narrow(padded, axis, before - widths[i], size);
  }
  return padded;
}

// Where each of `places`, which may be outside `size`, is copied from.
Tensor Sources(const Tensor& places, const Tensor& size, const std::string& mode) {
  if (mode == "edge") return Clip(places, 0, size - 1);
  if (mode == "wrap") return Remainder(places, Maximum(size, 1));
  if (mode != "reflect" && mode != "symmetric")
    throw Error("call", "there is no padding mode \"", mode, "\"");
  const Tensor period = Maximum(mode == "reflect" ? 2 * size - 2 : 2 * size, 1);
  const Tensor phase = Remainder(places, period);
  return Minimum(phase, period - phase - int{mode == "symmetric"});
}

}  // namespace

Tensor PadAxis(const Tensor& x, int64_t axis, const Tensor& before, const Tensor& after,
               const std::string& mode, const Tensor& value) {
  Ensure(Minimum(before, after) >= 0, "padding cannot be negative");
  if (mode != "constant") {
    const Tensor size = Dim(x, axis);
    return Take(x, Sources(Iota(before + size + after) - before, size, mode), axis);
  }
  Tensors parts = {x};
  for (const Tensor* const width : {&before, &after}) {
    if (width->is_dense() && width->As<int64_t>() == 0) continue;
    Shape shape = ShapeOf(x);
    shape[NormalAxis(axis, x.rank())] = *width;
    parts.insert(width == &before ? parts.begin() : parts.end(), Full(shape, value, x.dtype()));
  }
  return parts.size() == 1 ? x : Concat(parts, axis);
}

void AddManipulationOps(OpTable& table) {
  table.Define("repeat(x, repeats, axis=None)", RepeatOp);
  table.Define("roll(x, shift, axis=None)", RollOp);
  table.Define("tile(x, repetitions)", TileOp);
  table.Define("unstack(x, axis=0)", UnstackOp);
  table.Define("split(x, indices_or_sections, axis=0)", SplitOp);
  table.Define("broadcast_arrays(*arrays)", BroadcastArraysOp);
  table.Define("vstack(arrays)", StackAlong<2, 0>);
  table.Define("hstack(arrays)", StackAlong<1, 1>);
  table.Define("column_stack(arrays)", StackAlong<2, 1>);
  table.Define("pad(x, pad_width, mode='constant', constant_values=0)", PadOp);
  table.Define("nn.pad(input, pad, mode='constant', value=None)", PadFromLast);
  table.AddSpelling("repeat_interleave", "repeat");
  table.AddSpelling("unbind", "unstack");
}

}  // namespace tributary

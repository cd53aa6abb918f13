#include "tensor/subscript.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/spelling.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"

namespace tributary {
namespace {

int AxesConsumed(const Index& index) {
  if (const auto* array = std::get_if<Tensor>(&index)) {
    return array->dtype() == DType::kBool ? array->rank() : 1;
  }
  return std::holds_alternative<SliceIndex>(index);
}

// Applies the indices one by one. Arrays of indices are kept until the end, since they broadcast
// against each other.
class Selection {
 public:
  explicit Selection(Tensor x) : x_(std::move(x)) {}

  void Skip(int axes) {
    axis_ += axes;
    after_ellipsis_ = !arrays_.empty();
  }
  void Add(const NewAxis& /*index*/) { x_ = ExpandDims(x_, axis_++); }
  void Add(const SliceIndex& slice) {
    if (slice.start || slice.stop || slice.step)
      x_ = SliceInDim(x_, slice.start, slice.stop, slice.step, axis_);
    ++axis_;
  }
  void Add(const Tensor& index) {
    // In NumPy an ellipsis separates two arrays even where it stands for no axis.
    separated_ |= after_ellipsis_;
    axes_.push_back(axis_);
    arrays_.push_back(index.dtype() == DType::kBool ? Positions(index) : index);
    ++axis_;
  }

  Tensor Finish() && {
    if (std::ranges::none_of(arrays_, &Tensor::rank) || arrays_.size() == 1) {
      // From the first, so that an index into one ragged row need not fit the others.
      for (int64_t i = 0; i < std::ssize(arrays_); ++i) x_ = Take(x_, arrays_[i], axes_[i] - i);
      return x_;
    }
    Tensor flat = 0;
    for (size_t i = 0; i < arrays_.size(); ++i) {
      const Tensor size = Dim(x_, axes_[i]);
      flat = flat * size + CheckIndex(arrays_[i], size, true);
    }
    // Neighbouring arrays put their result in their place; separated ones put it first.
    const int64_t count = std::ssize(axes_);
    int64_t first = axes_.front();
    if (separated_ || axes_.back() - first + 1 != count) {
      Dims order = axes_;
      for (int axis = 0; axis < x_.rank(); ++axis) {
        if (std::ranges::count(axes_, axis) == 0) order.push_back(axis);
      }
      x_ = PermuteDims(x_, order);
      first = 0;
    }
    return Take(Flatten(x_, first, first + count - 1), flat, first);
  }

 private:
  // Merges the axes that `mask` covers, and returns where it is true along them.
  Tensor Positions(const Tensor& mask) {
    if (mask.rank() == 0) throw Error("index", "a single boolean is not an index");
    const Shape shape = ShapeOf(x_);
    const Tensor checked =
        ExpectShape(mask, Shape(shape.begin() + axis_, shape.begin() + axis_ + mask.rank()));
    x_ = Flatten(x_, axis_, axis_ + mask.rank() - 1);
    return TruePositions(Flatten(checked, 0, -1));
  }

  Tensor x_;
  int axis_ = 0;
  bool after_ellipsis_ = false;
  bool separated_ = false;
  Dims axes_;
  Tensors arrays_;
};

// The last value for a place stays, so the most extreme is written last. NaN sorts last of all.
Tensor KeepExtremeAt(const Tensor& x, const Tensor& places, const Tensor& values, bool largest) {
  const bool negates = !largest && IsFloating(x.dtype());
  const Tensor order =
      Apply("ops.argsort", {negates ? -values : values}, {int64_t{0}, !largest && !negates});
  const Tensor best = Scatter(x, Take(places, order, 0), Take(values, order, 0), 0, false);
  return largest ? Maximum(x, best) : Minimum(x, best);
}

// Sorting puts the factors of one place together. Neighbours are then multiplied in pairs, at twice
// the distance each time, which leaves their product in the last of them.
Tensor MultiplyAt(const Tensor& x, const Tensor& places, const Tensor& values) {
  const Tensor order = Apply("ops.argsort", {places}, {int64_t{0}, false});
  const Tensor sorted = Take(places, order, 0);
  const Tensor index = PositionsAlong(sorted, 0);
  const Tensor earlier = index - SearchSorted(sorted, sorted);
  Tensor product = Take(values, order, 0);
  for (int64_t step = 1; step < (places.size() == kUnknown ? kMaxElements : places.size());
       step *= 2) {
    product = product * Where(earlier >= step, Take(product, Maximum(index - step, 0), 0), 1);
  }
  return x * Scatter(Full(ShapeOf(x), 1, x.dtype()), sorted, product, 0, false);
}

}  // namespace

SliceIndex::Bounds SliceIndex::Within(const Tensor& size) const {
  const Tensor by = step ? AsIndex(*step) : Tensor(1);
  if (by.is_dense() && by.As<int64_t>() == 0) throw Error("index", "a slice's step cannot be zero");
  const Tensor forward = by > 0;
  const Tensor lowest = Where(forward, 0, -1);
  const Tensor highest = Where(forward, size, size - 1);
  const auto bound = [&](const std::optional<Tensor>& given, const Tensor& absent) {
    if (!given) return absent;
    const Tensor index = AsIndex(*given);
    return Clip(index + Where(index < 0, size, 0), lowest, highest);
  };
  const Tensor first = bound(start, Where(forward, lowest, highest));
  return {first, RangeLength(first, bound(stop, Where(forward, highest, lowest)), by), by};
}

Tensor Subscript(const Tensor& x, const std::vector<Index>& indices, Caller caller) {
  const CalledFrom from(caller);
  int consumed = 0;
  int ellipses = 0;
  for (const Index& index : indices) {
    consumed += AxesConsumed(index);
    ellipses += std::holds_alternative<Ellipsis>(index);
  }
  if (ellipses > 1) throw Error("index", "an index has at most one '...'");
  if (consumed > x.rank()) {
    throw Error("index", "too many indices: ", x.spec(), " has ", Count(x.rank(), "dimension"));
  }
  Selection selection(x);
  for (const Index& index : indices) {
    std::visit(
        [&]<typename T>(const T& item) {
          if constexpr (std::is_same_v<T, Ellipsis>) {
            selection.Skip(x.rank() - consumed);
          } else {
            selection.Add(item);
          }
        },
        index);
  }
  return std::move(selection).Finish();
}

Tensor UpdateAt(const Tensor& x, const std::vector<Index>& indices, const Tensor& values,
                Combine how, Caller caller) {
  const CalledFrom from(caller);
  const Tensor typed = AsType(values, x.dtype());
  if (how == Combine::kSubtract) return UpdateAt(x, indices, -typed, Combine::kAdd);
  const bool add = how == Combine::kAdd;
  const bool scatters = add || how == Combine::kSet;
  const Tensor* rows = indices.size() == 1 ? std::get_if<Tensor>(indices.data()) : nullptr;
  if (scatters && rows != nullptr && rows->dtype() != DType::kBool)
    return Scatter(x, *rows, typed, 0, add);
  // Reading the elements' own positions says where any other index writes.
  const Shape shape = ShapeOf(x);
  const Tensor places = Subscript(Reshape(Iota(ElementCount(shape)), shape), indices);
  const Tensor flat = Flatten(x, 0, -1);
  if (scatters) return Reshape(Scatter(flat, places, typed, 0, add), shape);
  const Tensor terms = Flatten(BroadcastTo(typed, ShapeOf(places)), 0, -1);
  return Reshape(how == Combine::kMultiply
                     ? MultiplyAt(flat, Flatten(places, 0, -1), terms)
                     : KeepExtremeAt(flat, Flatten(places, 0, -1), terms, how == Combine::kMax),
                 shape);
}

}  // namespace tributary

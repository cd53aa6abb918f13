#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"
#include "tensor/ragged/kind.h"
#include "tensor/storage/format.h"

namespace tributary {
namespace {

using ragged::IsRagged;
using ragged::PartsOf;
using ragged::Rows;

Rows RowsOf(const Tensor& r) {
  ragged::SpecInside(r.spec());
  return Rows::Of(r);
}

Tensor AsIntegers(const Tensor& x, const char* what) {
  // An empty list has no dtype of its own.
  if (!IsInteger(x.dtype()) && x.size() != 0)
    throw Error("type", what, " must be integers, not ", x.spec());
  return AsType(x, DType::kInt64);
}

Tensor FromOffsets(const Tensor& values, const Tensor& offsets) {
  ragged::RequireRows(values.spec());
  const Tensor integers = AsIntegers(offsets, "offsets");
  return Rows{values, Apply("ops.check_offsets", {integers, Dim(values, 0)})}.Packed();
}

Tensor FromLengths(const Tensor& values, const Tensor& lengths) {
  ragged::RequireRows(values.spec());
  RequireRank(lengths.spec(), 1, "the lengths");
  const Rows rows = Rows::OfLengths(values, AsIntegers(lengths, "lengths"));
  Ensure(lengths >= 0, "the length of a row cannot be negative");
  Ensure(Equal(Sum(lengths), rows.total()), "the lengths must add up to the number of values");
  return rows.Packed();
}

// If `lengths` is itself ragged, its values are the lengths of the inner level, and the lengths of
// its rows are those of the outer level.
Tensor FromPadded(const Tensor& x, const Tensor& lengths) {
  if (IsRagged(x)) throw Error("ragged", "a padded array is dense, not ", x.spec());
  if (IsRagged(lengths)) {
    const Rows inner = Rows::Of(lengths);
    return inner.With(FromPadded(Rows::Of(FromPadded(x, inner.lengths())).values, inner.values));
  }
  const Rows padded = Rows::Of(x);
  const Tensor checked = ExpectShape(AsIntegers(lengths, "lengths"), {Dim(x, 0)});
  Ensure((checked >= 0) & (checked <= Dim(x, 1)), "a length must be from 0 to the padded length");
  return Rows::Gathered(padded.values, padded.starts(), checked).Packed();
}

Tensor ToPadded(const Tensor& r, const Tensor& fill, const std::optional<Tensor>& length) {
  const Rows rows = RowsOf(r);
  const Tensor values = IsRagged(rows.values) ? ToPadded(rows.values, fill, {}) : rows.values;
  const Tensor longest = AsIndex(length ? *length : MaxOrZero(rows.lengths(), {}));
  if (length) Ensure(rows.lengths() <= longest, "a row is longer than the length to pad it to");
  const Tensor firsts = rows.Spread(Iota(rows.count()) * longest);
  const Tensor places = firsts + rows.positions();
  Shape shape = ShapeOf(values);
  shape[0] = rows.count() * longest;
  const Tensor filled = Scatter(Full(shape, fill, r.dtype()), places, values, 0, false);
  shape[0] = longest;
  shape.insert(shape.begin(), rows.count());
  return Reshape(filled, shape);
}

Tensor Mask(const Tensor& r, const std::optional<Tensor>& length) {
  Shape shape = ShapeOf(r);
  shape.resize(ragged::SpecInside(r.spec()).ragged_depth + 2);
  return ToPadded(Full(shape, 1, DType::kBool), 0, length);
}

Tensor Lengths(const Tensor& r, int64_t axis) {
  const Rows rows = RowsOf(r);
  const int normal = NormalAxis(axis, r.rank());
  if (normal < 1 || normal > r.spec().ragged_depth)
    throw Error("ragged", "axis ", axis, " of a batch of type ", r.spec(), " is not ragged");
  return normal == 1 ? rows.lengths() : rows.With(Lengths(rows.values, normal - 1));
}

// The items of `x` from `begin` up to `end`, as a list.
std::string ListOf(const Tensor& x, int64_t begin, int64_t end, const std::string& format) {
  if (x.is_wrapper()) return ListOf(x.Unwrap(), begin, end, format);
  if (!IsRagged(x)) {
    if (!x.is_dense()) throw Error("type", "a ", x.kind()->name(), " tensor has no text");
    const Tensor items = x.Rows(begin, end);
    return FormatElements(items.spec(), items.data(), format);
  }
  const Rows& rows = PartsOf(x);
  const std::span<const int64_t> offsets = rows.offsets.values<int64_t>();
  std::string text = "[";
  for (int64_t i = begin; i < end; ++i) {
    absl::StrAppend(&text, i > begin ? ", " : "",
                    ListOf(rows.values, offsets[i], offsets[i + 1], format));
  }
  return text + "]";
}

// For an op that only looks into a ragged tensor.
template <DType kResult, int kRank>
TensorSpec SummaryType(const OpSite& site) {
  ragged::SpecInside(site.operands[0]);
  return {kResult, Dims(kRank, kUnknown)};
}

void AddStructure(OpTable& table) {
  table.AddPrimitive(
      "ops.ragged(values, offsets)",
      {.type =
           [](const OpSite& site) {
             RequireOffsets(site.operands[1]);
             return ragged::SpecAround(site.operands[0]);
           },
       .evaluate = [](const Tensors& x, const Attributes&) { return ragged::Store(x[0], x[1]); },
       .pullback = [](const Primal&, int, const Tensor& g) { return Rows::Of(g).values; },
       .pushforward = Linear,
       .traits = {.moves_elements = true}});
  table.AddPrimitive(
      "ops.ragged_values(r)",
      {.type = [](const OpSite& site) { return ragged::SpecInside(site.operands[0]); },
       .evaluate = [](const Tensors& x,
                      const Attributes&) { return PartsOf(x[0]).values.WrapLike(x[0]); },
       .pullback = [](const Primal& p, int, const Tensor& g) { return Rows::Of(p[0]).With(g); },
       .pushforward = Linear,
       .traits = {.moves_elements = true}});
  table.AddPrimitive("ops.ragged_offsets(r)", {.type = SummaryType<DType::kInt64, 1>,
                                               .evaluate = [](const Tensors& x, const Attributes&) {
                                                 return PartsOf(x[0]).offsets;
                                               }});
  table.AddPrimitive("ops.ragged_format(r, spec: str)",
                     {.type = SummaryType<DType::kString, 0>,
                      .evaluate = [](const Tensors& x, const Attributes& attributes) {
                        const int64_t count = PartsOf(x[0]).offsets.size() - 1;
                        return Text(ListOf(x[0], 0, count, std::get<std::string>(attributes[0])));
                      }});
}

}  // namespace

void AddRaggedOps(OpTable& table) {
  AddStructure(table);
  table.Define("ragged.from_offsets(values, offsets)", FromOffsets);
  table.Define("ragged.from_lengths(values, lengths)", FromLengths);
  table.Define("ragged.from_padded(x, lengths)", FromPadded);
  table.Define("ragged.to_padded(r, fill=0, length=None)", ToPadded);
  table.Define("ragged.mask(r, length=None)", Mask);
  table.Define("ragged.lengths(r, axis=1)", Lengths);
  table.Define("ragged.values(r)", +[](const Tensor& r) { return RowsOf(r).values; });
  table.Define("ragged.offsets(r)", +[](const Tensor& r) { return RowsOf(r).offsets; });
}

}  // namespace tributary

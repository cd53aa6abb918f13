#include <algorithm>
#include <numeric>

#include "secure/sharing/rules/bounds.h"
#include "secure/sharing/rules/rules.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/secrecy.h"

// The rules for ops that move elements. With public indices they move shares. A secret index is
// compared with every possible index, and one that matches none fails the range check.
namespace tributary::secret {
namespace {

using Parts = Secret::Parts;
using C = const Call&;

// Secret indices, counted from the front if they `wrap`.
Ring Places(const Tensor& indices, int64_t size, bool wrap = true) {
  const Ring given = Within(indices, kFunctionBound).share;
  const Ring below = Below(given, {wrap ? -size : 0, 0, size});
  Ranges().ExpectZero(Row(below, 0) + Known(1) - Row(below, 2));
  return wrap ? given + Row(below, 1) * size : given;
}

// A row for each of `size` places, with 1 for each of the flattened `indices` that names it.
Tensor Matches(const Ring& indices, int64_t size) {
  std::vector<Int128> places(size + 1);
  std::iota(places.begin(), places.end(), 0);
  const Ring below = Below(Flat(indices), places);
  return FromShare({Narrow(below, 0, 1, size) - Narrow(below, 0, 0, size), {1}}, DType::kInt64);
}

// `x`, with its `count` axes from `axis` on as the rows of a matrix.
Tensor AsRows(const Tensor& x, int axis, int count) {
  const std::span dims(x.dims());
  const int64_t before = Product(dims.first(axis));
  const int64_t rows = Product(dims.subspan(axis, count));
  const int64_t after = Product(dims.subspan(axis + count));
  return Reshape(SwapAxes(Reshape(x, {before, rows, after}), 0, 1), {rows, before * after});
}

// The inverse, to the shape `dims`.
Ring FromRows(const Ring& rows, const Dims& dims, int axis, int count) {
  const int64_t before = Product(std::span(dims).first(axis));
  const int64_t after = Product(std::span(dims).subspan(axis + count));
  return Reshape(SwapAxes(Reshape(rows, {rows.dims()[0], before, after}), 0, 1), dims);
}

Parts Take(C call) {
  if (!IsSecret(call[1])) return Moved<1>(call);
  const auto axis = static_cast<int>(call.site.integer(0));
  const int64_t size = call[0].dims()[axis];
  const Ring rows = ExactProduct(Matches(Places(call[1], size), size), AsRows(call[0], axis, 1),
                                 {"ops.matmul", {true, false}});
  return {FromRows(rows, call.site.result.dims, axis, call[1].rank()), ExtentOf(call[0])};
}

Parts Narrow(C call) { return IsSecret(call[1]) ? call.ByDefinition() : Moved<1>(call); }

Ring ScatterAtSecrets(C call) {
  const auto axis = static_cast<int>(call.site.integer(0));
  const int64_t size = call[0].dims()[axis];
  Tensor matches = Matches(Places(call[1], size), size);
  Ring kept = ShareOf(AsRows(call[0], axis, 1));
  if (!call.site.flag(1)) {
    // Of the values that are written to one place, the last stays.
    const Tensor later = Sum(matches, 1, {}, true) - CumulativeSum(matches, 1);
    matches = Where(later < 1, matches, 0);
    kept = kept - Times(kept, ShareOf(Sum(matches, 1, {}, true)));
  }
  const Ring written =
      ExactProduct(matches, AsRows(call[2], axis, call[1].rank()), {"ops.matmul", {false, false}});
  return FromRows(kept + written, call[0].dims(), axis, 1);
}

Parts Scatter(C call) {
  const Ring result = IsSecret(call[1]) ? ScatterAtSecrets(call)
                                        : Apply(call.op, {call.share(0), call[1], call.share(2)},
                                                call.site.attributes);
  if (!call.site.flag(1)) return {result, Either(ExtentOf(call[0]), ExtentOf(call[2]))};
  const Extent before = SumOf(call[0], 1);
  return {result, Plus(before, SumOf(call[2], static_cast<double>(call[1].size())))};
}

Parts CheckIndex(C call) {
  const auto size = call[1].As<int64_t>();
  return {Places(call[0], size, call.site.flag(0)), {static_cast<double>(size)}};
}

Parts Total(C call) {
  const int64_t terms = call[0].size() / std::max<int64_t>(call.site.result.size(), 1);
  return {OnShares(call, 1), SumOf(call[0], static_cast<double>(terms))};
}

// Any partial sum may include all the elements along the axis, so the extent allows for that.
Parts PartialSums(C call) {
  const int64_t axis = call.site.attributes.empty() ? 0 : call.site.integer(0);
  return {OnShares(call, 1), SumOf(call[0], static_cast<double>(call[0].dims()[axis]))};
}

// An element's rank is the number of those that come before it, so all pairs are compared.
Parts ArgSort(C call) {
  const int64_t axis = call.site.integer(0);
  const Comparands pairs(call[0], call[0]);
  const Ring x = MoveAxis(call.site.flag(1) ? -pairs.a.share : pairs.a.share, axis, -1);
  const int64_t size = x.dims().back();
  const Tensor places = Iota(size);
  const Tensor wins_ties = AsType(places < ExpandDims(places, 1), DType::kInt64);
  const Ring ranks =
      Sum(Below(ExpandDims(x, -2) - ExpandDims(x, -1) - Known(wins_ties), 0, pairs.span), -1);
  Dims by_rank = x.dims();
  by_rank.insert(by_rank.begin(), size);
  return {MoveAxis(Sum(Reshape(ShareOf(Matches(ranks, size)), by_rank) * places, -1), 0, axis),
          {static_cast<double>(size)}};
}

Parts SearchSorted(C call) {
  const Comparands pairs(call[0], call[1]);
  const Ring differences = pairs.a.share - ExpandDims(pairs.b.share, -1);
  return {Sum(Below(differences, call.site.flag(0) ? 1 : 0, pairs.span), -1),
          {static_cast<double>(call[0].size())}};
}

}  // namespace

Ring Call::Spread(const Ring& x) const { return BroadcastTo(x, site.result.dims); }

Parts Call::ByDefinition() const {
  return PartsOf(op.primitive->fallback({operands, site.attributes, dtype()}));
}

Extent ExtentOfAny(const Call& call, size_t shared) {
  Extent extent{0};
  for (size_t i = 0; i < std::min(shared, call.site.operands.size()); ++i)
    extent = Either(extent, ExtentOf(call.operands[i]));
  return extent;
}

Ring OnShares(const Call& call, size_t shared) {
  Tensors operands = call.operands;
  for (size_t i = 0; i < std::min(shared, call.site.operands.size()); ++i)
    operands[i] = ShareOf(operands[i]);
  return Apply(call.op, std::move(operands), call.site.attributes);
}

void AddArrayRules(Rules& rules) {
  for (const char* const name : {"ops.broadcast", "ops.concat", "ops.expect_shape", "ops.permute",
                                 "ops.reshape", "stop_gradient"}) {
    rules[name] = {Moved<>};
  }
  for (const char* const name : {"ops.sum", "ops.sum_to_shape"})
    rules[name] = {.apply = Total, .secret_operands = 1, .may_overflow = true};
  for (const char* const name : {"ops.cumulative_sum", "ops.segment_sum"})
    rules[name] = {.apply = PartialSums, .secret_operands = 1, .may_overflow = true};
  rules["ops.segment_repeat"] = {.apply = Moved<1>, .secret_operands = 1};
  rules["ops.take"] = {Take};
  rules["ops.narrow"] = {Narrow};
  rules["ops.scatter"] = {.apply = Scatter, .may_overflow = true};
  rules["ops.check_index"] = {.apply = CheckIndex, .secret_operands = 1};
  rules["ops.argsort"] = {ArgSort};
  rules["ops.searchsorted"] = {SearchSorted};
}

}  // namespace tributary::secret

#include <numeric>

#include "secure/sharing/protocols.h"
#include "secure/sharing/rules.h"
#include "secure/sharing/session.h"
#include "tensor/dispatch.h"
#include "tensor/functions.h"
#include "tensor/secrecy.h"

// Ops that move elements. At public places they move shares. A secret place is compared with every
// place there is, and one that is out of range matches none.
namespace tributary::secret {
namespace {

using Parts = Secret::Parts;
using C = const Call&;

Ring FromTheFront(const Ring& indices, int64_t size) { return indices + Below(indices, 0) * size; }

// A row for each of `size` places, with 1 for each of the flattened `indices` that names it.
Tensor Matches(const Ring& indices, int64_t size) {
  std::vector<int64_t> places(size + 1);
  std::iota(places.begin(), places.end(), 0);
  const Ring below = Below(Flat(indices), places);
  return FromShare(Narrow(below, 0, 1, size) - Narrow(below, 0, 0, size), DType::kInt64);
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
  if (!IsSecret(call[1])) return OnShares(call, 1);
  const auto axis = static_cast<int>(call.site.integer(0));
  const int64_t size = call[0].dims()[axis];
  const Ring rows = ExactProduct(Matches(FromTheFront(call.share(1), size), size),
                                 AsRows(call[0], axis, 1), {"ops.matmul", {true, false}});
  return FromRows(rows, call.site.result.dims, axis, call[1].rank());
}

Parts Narrow(C call) {
  if (!IsSecret(call[1])) return OnShares(call, 1);
  return ShareOf(call.op.primitive->fallback({call.operands, call.site.attributes, call.dtype()}));
}

Ring ScatterAtSecrets(C call) {
  const auto axis = static_cast<int>(call.site.integer(0));
  const int64_t size = call[0].dims()[axis];
  Tensor matches = Matches(FromTheFront(call.share(1), size), size);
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
  const bool is_narrow = IsInteger(call.dtype()) && call.dtype() != DType::kInt64;
  return is_narrow && call.site.flag(1)
             ? ShareOf(AsType(FromShare(result, DType::kInt64), call.dtype()))
             : result;
}

Parts CheckIndex(C call) {
  return call.site.flag(0) ? FromTheFront(call.share(0), call[1].As<int64_t>()) : call.share(0);
}

// An element's rank is the number of those that come before it, so all pairs are compared.
Parts ArgSort(C call) {
  const int64_t axis = call.site.integer(0);
  const Ring x = MoveAxis(call.site.flag(1) ? -call.share(0) : call.share(0), axis, -1);
  const int64_t size = x.dims().back();
  const Ring places = Iota(size);
  const Ring wins_ties = AsType(places < ExpandDims(places, 1), DType::kInt64);
  const Ring ranks = Sum(Below(ExpandDims(x, -2) - ExpandDims(x, -1) - Known(wins_ties), 0), -1);
  Dims by_rank = x.dims();
  by_rank.insert(by_rank.begin(), size);
  return MoveAxis(Sum(Reshape(ShareOf(Matches(ranks, size)), by_rank) * places, -1), 0, axis);
}

Parts SearchSorted(C call) {
  return Sum(Below(call.share(0) - ExpandDims(call.share(1), -1), int64_t{call.site.flag(0)}), -1);
}

}  // namespace

Ring Call::Spread(const Ring& x) const { return BroadcastTo(x, site.result.dims); }

Ring OnShares(const Call& call, size_t shared) {
  Tensors operands = call.operands;
  for (size_t i = 0; i < std::min(shared, call.site.operands.size()); ++i)
    operands[i] = ShareOf(operands[i]);
  return Apply(call.op, std::move(operands), call.site.attributes);
}

void AddArrayRules(Rules& rules) {
  for (const char* const name : {"ops.broadcast", "ops.concat", "ops.expect_shape", "ops.permute",
                                 "ops.reshape", "stop_gradient"}) {
    rules[name] = {Linear<>};
  }
  for (const char* const name :
       {"ops.cumulative_sum", "ops.segment_sum", "ops.sum", "ops.sum_to_shape"})
    rules[name] = {.apply = Linear<1>, .secret_operands = 1, .may_overflow = true};
  rules["ops.segment_repeat"] = {.apply = Linear<1>, .secret_operands = 1};
  rules["ops.take"] = {Take};
  rules["ops.narrow"] = {Narrow};
  rules["ops.scatter"] = {Scatter};
  rules["ops.check_index"] = {.apply = CheckIndex, .secret_operands = 1};
  rules["ops.argsort"] = {ArgSort};
  rules["ops.searchsorted"] = {SearchSorted};
}

}  // namespace tributary::secret

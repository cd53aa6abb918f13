#include "compiler/autodiff/slices.h"

#include <algorithm>
#include <optional>

#include "tensor/ops/op.h"

namespace tributary::ir {
namespace {

struct Slice {
  int64_t axis, start, count;
  const Binding* binding;
};

std::optional<Slice> AsKnownSlice(const Binding& binding) {
  const auto* call = binding.value.As<OpCall>();
  if (call == nullptr || call->op->primitive->indices_read == nullptr ||
      call->op->primitive->traits.rows != RowRule::kAlongAxis)
    return std::nullopt;
  const auto *start = call->operands[1].As<Literal>(), *count = call->operands[2].As<Literal>();
  if (start == nullptr || count == nullptr || std::get<int64_t>(call->attributes[1]) != 1)
    return std::nullopt;
  return Slice{std::get<int64_t>(call->attributes[0]), start->value.As<int64_t>(),
               count->value.As<int64_t>(), &binding};
}

}  // namespace

ExprMap<Slicing> FindSlicings(std::span<const Binding> bindings) {
  ExprMap<std::vector<Slice>> by_whole;
  for (const Binding& binding : bindings) {
    if (const std::optional<Slice> slice = AsKnownSlice(binding))
      by_whole[binding.value.As<OpCall>()->operands[0]].push_back(*slice);
  }
  ExprMap<Slicing> slicings;
  for (auto& [whole, slices] : by_whole) {
    const Slice first = slices[0];
    std::ranges::sort(slices, {}, &Slice::start);
    Slicing slicing{whole, static_cast<int>(first.axis)};
    int64_t end = 0;
    for (const Slice& slice : slices) {
      if (slice.axis != first.axis || slice.start != end || slice.count == 0) break;
      end += slice.count;
      slicing.slices.push_back(slice.binding);
    }
    if (slicing.slices.size() == slices.size() && end == whole.type().spec().dims[first.axis])
      slicings.emplace(first.binding->pattern, std::move(slicing));
  }
  return slicings;
}

}  // namespace tributary::ir

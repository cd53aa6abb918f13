#include "runtime/schedule/client_bytes.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "tensor/ops/op.h"

namespace tributary {
namespace {

// The elements of the argument with which `stage` calls `intrinsic` to give `variable`. Empty if
// the variable comes from anything else.
std::vector<ir::Expr> ArgumentsFor(const ir::Expr& variable, ir::IntrinsicId intrinsic,
                                   const ir::Stage& stage) {
  const auto binding = std::ranges::find(stage.up_to_merge, variable, &ir::Binding::pattern);
  if (binding == stage.up_to_merge.end() || ir::CalledIntrinsic(binding->value) != intrinsic)
    return {};
  const auto* const arguments = ir::ArgumentOf(binding->value).As<ir::Struct>();
  return arguments != nullptr ? arguments->elements : std::vector<ir::Expr>();
}

// The variables that `variable` is zipped from, at any depth.
std::vector<ir::Expr> Unzipped(const ir::Expr& variable, const ir::Stage& stage) {
  const std::vector<ir::Expr> elements = ArgumentsFor(variable, ir::IntrinsicId::kZip, stage);
  if (elements.empty()) return {variable};
  std::vector<ir::Expr> all;
  for (const ir::Expr& part : ir::Leaves(ir::MakeStruct(elements))) {
    for (const ir::Expr& inner : Unzipped(part, stage)) all.push_back(inner);
  }
  return all;
}

bool Lengthens(const ir::Expr& function) {
  return ir::Contains(function, [](const ir::Expr& node) {
    const auto* const call = node.As<ir::OpCall>();
    return (call != nullptr && call->op->name() == "ops.concat") ||
           ir::CalledIntrinsic(node) == ir::IntrinsicId::kPush;
  });
}

}  // namespace

ClientBytes::ClientBytes(const ir::Stage& stage)
    : bytes_(ir::StaticBytes(stage.partial.type().member())) {
  for (const ir::Expr& partial : Unzipped(stage.partial, stage)) {
    const ir::Type type = ir::Unplaced(partial.type());
    // An aggregate takes the clients' value, a zero, and the function that accumulates.
    const std::vector<ir::Expr> aggregate =
        ArgumentsFor(partial, ir::IntrinsicId::kAggregate, stage);
    parts_.push_back(
        {ir::Leaves(type).size(),
         aggregate.empty() ? std::nullopt : ir::StaticBytes(aggregate[0].type()),
         ir::StaticBytes(type),
         !ir::StaticBytes(type) && Lengthens(aggregate.empty() ? stage.merge : aggregate[2])});
  }
}

int64_t ClientBytes::Of(const Value& partial, int64_t clients) const {
  int64_t total = 0;
  size_t next = 0;
  for (const Part& part : parts_) {
    const size_t first = std::exchange(next, next + part.leaves);
    const int64_t bytes =
        part.bytes ? *part.bytes : BytesOf({&partial[first], &partial[first] + part.leaves});
    const int64_t as_accumulators = part.is_collected ? bytes : bytes * clients;
    // A client whose value is the larger, as when that is all its rows, sends the accumulator.
    total +=
        part.value_bytes ? std::min(*part.value_bytes * clients, as_accumulators) : as_accumulators;
  }
  return total;
}

}  // namespace tributary

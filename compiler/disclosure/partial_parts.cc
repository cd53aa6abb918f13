#include "compiler/disclosure/partial_parts.h"

#include <algorithm>

#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"

namespace tributary::ir {
namespace {

// Returns the argument of the call of `id` that binds `variable`, or null if no such call does.
const Expr* ArgumentBehind(const Stage& stage, const Expr& variable, IntrinsicId id) {
  const auto found = std::ranges::find(stage.up_to_merge, variable, &Binding::pattern);
  return found != stage.up_to_merge.end() && CalledIntrinsic(found->value) == id
             ? &ArgumentOf(found->value)
             : nullptr;
}

}  // namespace

std::vector<Expr> PartsOfPartial(const Stage& stage) {
  const Expr* const zipped = ArgumentBehind(stage, stage.partial, IntrinsicId::kZip);
  return zipped == nullptr ? std::vector{stage.partial} : Leaves(*zipped);
}

bool IsMasked(const Stage& stage, const Expr& part) {
  const Expr* const folded = ArgumentBehind(stage, part, IntrinsicId::kAggregate);
  return folded != nullptr &&
         ArgumentBehind(stage, Select(*folded, 0), IntrinsicId::kMask) != nullptr;
}

}  // namespace tributary::ir

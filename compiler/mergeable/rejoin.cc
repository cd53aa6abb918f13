#include "compiler/mergeable/rejoin.h"

#include <algorithm>
#include <iterator>

#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "compiler/mergeable/levels.h"
#include "compiler/passes/prune.h"
#include "compiler/passes/rewriter.h"

namespace tributary::ir {

namespace {

// The inverse of GatherJointCode.
class Scattering final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Expr OnIntrinsic(IntrinsicId id, const Expr& argument, const std::string& name) override {
    if (id == IntrinsicId::kJointly) return Inline(Select(argument, 0), Select(argument, 1));
    return builder().Call(id == IntrinsicId::kPublish ? IntrinsicId::kValueAtClients : id, argument,
                          name);
  }
};

}  // namespace

Expr Rejoin(const Entry& entry) {
  std::vector<Binding> outer;
  for (const Stage& stage : entry.stages()) {
    std::ranges::copy(stage.prepare, std::back_inserter(outer));
    std::vector<Binding> inner;
    ExprSet of_slice;
    for (const Binding& binding : stage.up_to_merge) {
      const bool stays = RoleOf(binding) == Role::kAggregation ||
                         std::ranges::any_of(FreeVariables(binding.value), [&](const Expr& used) {
                           return of_slice.contains(used);
                         });
      (stays ? inner : outer).push_back(binding);
      if (stays)
        std::ranges::copy(Leaves(binding.pattern), std::inserter(of_slice, of_slice.end()));
    }
    const Expr slice = MakeLambda(std::nullopt, MakeBlock(std::move(inner), stage.partial));
    outer.push_back({stage.merged,
                     MakeIntrinsicCall(IntrinsicId::kSubrounds, MakeStruct({slice, stage.merge}))});
    std::ranges::copy(stage.after_merge, std::back_inserter(outer));
  }
  std::ranges::copy(entry.finish(), std::back_inserter(outer));
  const Expr whole = MakeLambda(entry.AsLambda().As<Lambda>()->parameter,
                                MakeBlock(std::move(outer), entry.result()));
  CheckScopes(whole);
  Builder builder;
  return Prune(Scattering(builder).Rewrite(whole));
}

}  // namespace tributary::ir

#include "compiler/disclosure/batch_statistics.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "compiler/disclosure/row_rules.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "compiler/passes/rewriter.h"
#include "tensor/ops/op.h"

namespace tributary::ir {

void CheckExamplesStayApart(const Expr& loss) {
  const Expr normal = Normalize(loss, {.memoized_functions = false});
  const std::vector<Expr> batch = Leaves(ParameterOf(normal));
  ExprSet of_batch(batch.begin(), batch.end());
  ExprMap<Location> statistics;
  for (const auto& [pattern, value] : BindingsOf(normal)) {
    const auto* call = value.As<OpCall>();
    const std::vector<Expr> used = FreeVariables(value);
    const auto has_examples = [&](const Expr& x) {
      return of_batch.contains(x) && x.type().is_tensor() && !x.type().spec().is_scalar() &&
             x.type().spec().dims[0] == kUnknown;
    };
    const auto statistic =
        std::ranges::find_if(used, [&](auto& x) { return statistics.contains(x); });
    const bool takes_examples = std::ranges::any_of(used, has_examples);
    if (call != nullptr && call->op->primitive->reads_shape_only) continue;
    if (call != nullptr && IsElementwise(*call) && takes_examples && statistic != used.end()) {
      throw Error("privacy", "this mixes the examples of a batch, and a private gradient sees one ",
                  "at a time")
          .At(statistics.at(*statistic))
          .Help("use nn.layer_norm or nn.group_norm in place of batch normalisation");
    }
    if (call != nullptr && takes_examples && ReducesRows(*call)) {
      statistics.emplace(pattern, value.location());
    } else if (call != nullptr && !takes_examples && statistic != used.end()) {
      statistics.emplace(pattern, Location(statistics.at(*statistic)));
    } else if (std::ranges::any_of(used, [&](const Expr& x) { return of_batch.contains(x); })) {
      for (const Expr& variable : Leaves(pattern)) of_batch.insert(variable);
    }
  }
}

}  // namespace tributary::ir

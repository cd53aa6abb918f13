#ifndef TRIBUTARY_COMPILER_MERGEABLE_LOWER_AGGREGATIONS_H_
#define TRIBUTARY_COMPILER_MERGEABLE_LOWER_AGGREGATIONS_H_

#include "compiler/ir/expr.h"

namespace tributary::ir {

// Returns `lambda` in normal form, with every sum, secure sum, mean, minimum, maximum and reveal
// rewritten as a federated_aggregate. Each result is bound to a variable that is named after the
// original intrinsic.
Expr LowerAggregations(const Expr& lambda);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_MERGEABLE_LOWER_AGGREGATIONS_H_

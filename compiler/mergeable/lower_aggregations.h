#ifndef TRIBUTARY_COMPILER_MERGEABLE_LOWER_AGGREGATIONS_H_
#define TRIBUTARY_COMPILER_MERGEABLE_LOWER_AGGREGATIONS_H_

#include "compiler/ir/expr.h"

namespace tributary::ir {

// `lambda` in normal form, with every sum, secure sum, mean, minimum, maximum and reveal written as
// a federated_aggregate. The variable that each is bound to keeps the name of what it was.
Expr LowerAggregations(const Expr& lambda);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_MERGEABLE_LOWER_AGGREGATIONS_H_

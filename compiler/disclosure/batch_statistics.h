#ifndef TRIBUTARY_COMPILER_DISCLOSURE_BATCH_STATISTICS_H_
#define TRIBUTARY_COMPILER_DISCLOSURE_BATCH_STATISTICS_H_

#include "compiler/ir/expr.h"

namespace tributary::ir {

// Throws if `loss`, a local function of a batch, lets one example's result depend on a statistic of
// the others, as batch normalisation does. It goes by shapes, and proves nothing.
void CheckExamplesStayApart(const Expr& loss);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_DISCLOSURE_BATCH_STATISTICS_H_

#ifndef TRIBUTARY_COMPILER_DISCLOSURE_PARTIAL_PARTS_H_
#define TRIBUTARY_COMPILER_DISCLOSURE_PARTIAL_PARTS_H_

#include <vector>

#include "compiler/mergeable/entry.h"

namespace tributary::ir {

// Returns the variables that a stage's partial is made of, in the order of its leaves. A fused
// partial has one for each aggregation.
std::vector<Expr> PartsOfPartial(const Stage& stage);

// Whether such a part is made only of masked values, and of nothing else that a client has.
bool IsMasked(const Stage& stage, const Expr& part);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_DISCLOSURE_PARTIAL_PARTS_H_

#ifndef TRIBUTARY_COMPILER_IR_GROUP_TOTALS_H_
#define TRIBUTARY_COMPILER_IR_GROUP_TOTALS_H_

#include <cstdint>

#include "compiler/ir/expr.h"

// The intrinsic through which a site may release a dataset under `min_group`. Its argument is
// <{<keys,values>}C,min_count>: a struct of vectors, a float64 matrix with as many rows, and a
// literal.
//
// For each distinct key that a client has in at least min_count rows, it gives the key, the rows,
// and for each column the count of values that are not NaN, their sum, and their squares about
// their mean. A column with fewer than min_count values has zeros there.
namespace tributary::ir {

Type GroupTotalsType(const Type& argument);

// Both take the argument of a call. They throw unless min_count is a literal.
int64_t MinCountOf(const Expr& argument);
// The local lambda that a client applies.
Expr GroupTotalsFunction(const Expr& argument);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_GROUP_TOTALS_H_

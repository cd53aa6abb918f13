#ifndef TRIBUTARY_COMPILER_IR_GROUP_TOTALS_H_
#define TRIBUTARY_COMPILER_IR_GROUP_TOTALS_H_

#include <cstdint>

#include "compiler/ir/expr.h"

// The typing rule of group_totals, the intrinsic through which a table with a row for each distinct
// key may leave a site. The argument is <{<keys,values>}C,min_count>, where `keys` is a struct of
// vectors, `values` is a float64 matrix with as many rows, and `min_count` is a literal.
//
// The result has an entry for each distinct key that a client has in at least min_count rows. The
// entry holds the key, the number of rows, and three totals for each column: the count of values
// that are not NaN, their sum, and their squared deviations from their mean. The totals are zero
// for a column with fewer than min_count values.
//
// If the argument has an empty struct as a third element, the result also has `is_short`, which
// says whether the client left out any row or value.
namespace tributary::ir {

Type GroupTotalsType(const Type& argument);

// The result's leaves are the keys, and then these.
enum class GroupTotal : uint8_t { kRows, kCount, kSum, kSquares, kIsShort };

// These functions take the argument of a call. MinCountOf throws unless min_count is a literal.
int64_t MinCountOf(const Expr& argument);
size_t KeyCountOf(const Expr& argument);
// Returns the local lambda that a client applies to compute its totals.
Expr GroupTotalsFunction(const Expr& argument);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_GROUP_TOTALS_H_

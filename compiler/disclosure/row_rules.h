#ifndef TRIBUTARY_COMPILER_DISCLOSURE_ROW_RULES_H_
#define TRIBUTARY_COMPILER_DISCLOSURE_ROW_RULES_H_

#include <cstdint>
#include <span>

#include "compiler/ir/expr.h"

// How each primitive treats the rows of a dataset. It follows the RowRule in the op's traits.
namespace tributary::ir {

// How a value depends on one dataset.
struct RowDependence {
  enum class Kind {
    kNone,   // It depends on the dataset only through private sums.
    kRows,   // Each of its rows depends on the dataset's matching row alone.
    kCount,  // It is the dataset's number of rows, times `multiple`.
    kMixed,  // It depends on the dataset in any other way.
  };

  bool is(Kind wanted) const { return kind == wanted; }

  Kind kind = Kind::kNone;
  int64_t multiple = 1;
  Location origin;  // Where it was mixed or counted.
};

bool IsElementwise(const OpCall& call);
bool ReducesRows(const OpCall& call);

// How the result of `call` depends on the dataset. At least one operand must depend on it.
RowDependence ApplyRowRule(const Expr& call, std::span<const RowDependence> operands);

// Whether a call that keeps rows apart fails on some values of them, or on some numbers of rows.
bool FailsOnSomeRows(const Expr& call, std::span<const RowDependence> operands);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_DISCLOSURE_ROW_RULES_H_

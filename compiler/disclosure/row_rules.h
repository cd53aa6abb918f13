#ifndef TRIBUTARY_COMPILER_DISCLOSURE_ROW_RULES_H_
#define TRIBUTARY_COMPILER_DISCLOSURE_ROW_RULES_H_

#include <cstdint>
#include <span>

#include "compiler/ir/expr.h"

// How each primitive treats the rows of a dataset. One that has no rule here mixes them.
namespace tributary::ir {

// What a value has of one dataset.
struct Reliance {
  enum class Kind {
    kNone,   // Nothing, but through private sums.
    kRows,   // A row for each of its rows, which depends on that row alone.
    kCount,  // Its number of rows, times `multiple`.
    kMixed,  // Anything else.
  };

  bool is(Kind wanted) const { return kind == wanted; }

  Kind kind = Kind::kNone;
  int64_t multiple = 1;
  Location origin;  // Where it was mixed or counted.
};

bool IsElementwise(const OpCall& call);
bool ReducesRows(const OpCall& call);

// That of the result of `call`, one of whose operands at least has some.
Reliance ApplyRowRule(const Expr& call, std::span<const Reliance> operands);

// Whether a call that keeps rows apart fails on some values of them, or on some numbers.
bool FailsOnSomeRows(const Expr& call, std::span<const Reliance> operands);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_DISCLOSURE_ROW_RULES_H_

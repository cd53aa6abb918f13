#ifndef TRIBUTARY_COMPILER_IR_CELLS_H_
#define TRIBUTARY_COMPILER_IR_CELLS_H_

#include <cstdint>
#include <string_view>

#include "compiler/ir/expr.h"

// The intrinsic through which the standard library tells a site how many rows are behind each cell
// of what it is about to release.
//
//   cells  <{T}C,(T -> <int64[?],int64>),kind,is_pooled> -> {T}C
//
// The result is the first operand. Only a site with disclosure rules calls the function, which
// gives the counts, and a least count that holds besides the site's own. The counts are those of
// the client's own rows or, if `is_pooled`, those of all clients, from a secure sum.
//
// A call can only make a site refuse. It never makes a site accept what it would otherwise refuse.
namespace tributary::ir {

// A site words its refusal from this, and so from no text of the program's.
struct CellKind {
  // Compiled programs store this name, so it must never change.
  std::string_view name;
  // What would leave, as the subject of a sentence.
  std::string_view subject;
  // A form that would pass.
  std::string_view help;
  // What would leave is the value of single rows, whatever the counts.
  bool is_row_level = false;
  // What would leave is a result for each client.
  bool is_per_client = false;
};

// These functions take the argument of a call, and throw unless its last two parts are literals.
const CellKind& KindOfCells(const Expr& argument);
bool ArePooled(const Expr& argument);
// Returns the kind's position among all kinds.
int64_t CellKindOf(const Expr& argument);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_CELLS_H_

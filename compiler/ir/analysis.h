#ifndef TRIBUTARY_COMPILER_IR_ANALYSIS_H_
#define TRIBUTARY_COMPILER_IR_ANALYSIS_H_

#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "compiler/ir/expr.h"

namespace tributary::ir {

using ExprSet = absl::flat_hash_set<Expr>;
template <typename T>
using ExprMap = absl::flat_hash_map<Expr, T>;

// Visits the direct children of `expr`, patterns included, in evaluation order.
void ForEachChild(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit);

// Visits each node once, even if it has several parents. Children come before their parents.
void Visit(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit);

// Whether `matches` holds for `expr` or for any node below it.
bool Contains(const Expr& expr, absl::FunctionRef<bool(const Expr&)> matches);

// Returns the variables that are used but not bound, each once, in the order of their first use.
std::vector<Expr> FreeVariables(const Expr& expr);
std::vector<Expr> FreeVariables(std::span<const Binding> bindings);

// Throws unless every variable has one binder, and is used only inside that binder's scope. A
// lambda node that appears in two places counts as one binder.
void CheckScopes(const Expr& expr);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_ANALYSIS_H_

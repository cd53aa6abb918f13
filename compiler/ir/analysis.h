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
template <typename Value>
using ExprMap = absl::flat_hash_map<Expr, Value>;

// The direct children, patterns included, in the order in which they are evaluated.
void ForEachChild(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit);

// Every node once, shared or not, with children before their parents.
void Visit(const Expr& expr, absl::FunctionRef<void(const Expr&)> visit);

// Whether `matches` holds for `expr` or for any node below it.
bool Contains(const Expr& expr, absl::FunctionRef<bool(const Expr&)> matches);

// The variables that are used but not bound, each once, in the order of their first use.
std::vector<Expr> FreeVariables(const Expr& expr);
std::vector<Expr> FreeVariables(std::span<const Binding> bindings);

// Throws unless every variable is used only inside the scope of its one binder. A lambda that is
// shared between two places is one binder.
void CheckScopes(const Expr& expr);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_ANALYSIS_H_

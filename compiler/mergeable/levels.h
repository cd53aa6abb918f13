#ifndef TRIBUTARY_COMPILER_MERGEABLE_LEVELS_H_
#define TRIBUTARY_COMPILER_MERGEABLE_LEVELS_H_

#include <span>
#include <vector>

#include "compiler/ir/expr.h"

// Decides where each binding of a federated block runs, and in which pass over the clients.
namespace tributary::ir {

enum class Role {
  kServer,       // Runs once: unplaced code, server values, and values equal at all clients.
  kClient,       // Runs once for each client, alone or jointly.
  kAggregation,  // Takes each client's value, and gives the server one.
};

Role RoleOf(const Binding& binding);

inline bool IsPerClient(const Expr& variable) { return IsPerClient(variable.type()); }

// Returns the level of each binding. Within a level, the server's bindings run first, in order.
// Then comes one pass, in which each client runs its bindings and feeds the aggregations. An
// aggregation's result is available at the next level.
//
// Server code runs as early as it can, without reordering its prints and assertions. Client code
// waits for the pass that needs it, unless that would keep its inputs alive for longer.
std::vector<int> Levels(std::span<const Binding> bindings);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_MERGEABLE_LEVELS_H_

#ifndef TRIBUTARY_COMPILER_MERGEABLE_LEVELS_H_
#define TRIBUTARY_COMPILER_MERGEABLE_LEVELS_H_

#include <span>
#include <vector>

#include "compiler/ir/expr.h"

// Where, and in which pass over the clients, each binding of a federated block runs.
namespace tributary::ir {

enum class Role {
  kServer,       // Once: unplaced code, server values, and values equal at all clients.
  kClient,       // Once for each client, alone or jointly.
  kAggregation,  // Takes each client's value, and gives the server one.
};

Role RoleOf(const Binding& binding);

inline bool IsPerClient(const Expr& variable) { return IsPerClient(variable.type()); }

// The level of each binding. The bindings of one level run as: those of the server, in order; then
// one pass in which each client runs its own and feeds the aggregations. An aggregation's result
// is there at the next level.
//
// Server code runs as early as it can, without reordering its prints and assertions. Client code
// waits for the pass that needs it, unless that would keep its inputs alive for longer.
std::vector<int> Levels(std::span<const Binding> bindings);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_MERGEABLE_LEVELS_H_

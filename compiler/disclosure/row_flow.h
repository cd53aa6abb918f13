#ifndef TRIBUTARY_COMPILER_DISCLOSURE_ROW_FLOW_H_
#define TRIBUTARY_COMPILER_DISCLOSURE_ROW_FLOW_H_

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "compiler/mergeable/entry.h"

// Follows the rows of clients through an entry point, to see what a private sum protects. The
// checks throw error[privacy] at the line that is at fault.
namespace tributary::ir {

// Whether the entry point adds noise anywhere: at the clients, or at the server.
bool UsesPrivacy(const Entry& entry);

// Whether the parameter is the state of a process.
bool IsState(const Entry& entry, const Entry::Parameter& parameter);

// For each stage, the parameters whose rows its private sums take.
std::vector<std::vector<const Entry::Parameter*>> FindSummedParameters(const Entry& entry);

// The names of the parameters whose rows go into a private sum, over rows or over clients.
std::set<std::string> FindProtectedParameters(std::span<const Entry> entries);

// Describes the first place where something of `parameter` leaves a client without noise, is
// printed, or stays in the client's state. Unlike the check for a budget, this does not count what
// a failure or the running time could show.
std::optional<Error> FindWayWithoutNoise(const Entry& entry, const Entry::Parameter& parameter);

// Every program must pass this check. What one unit adds to a private sum must depend on no other
// unit.
void CheckPrivateSums(std::span<const Entry> entries);

// A dataset under a privacy budget must pass this check. Nothing of `parameter` may leave the
// client, stay in its state, or decide a branch or a failure, except through private sums.
void CheckOnlyPrivateSumsSee(const Entry& entry, const Entry::Parameter& parameter);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_DISCLOSURE_ROW_FLOW_H_

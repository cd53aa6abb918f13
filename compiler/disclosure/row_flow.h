#ifndef TRIBUTARY_COMPILER_DISCLOSURE_ROW_FLOW_H_
#define TRIBUTARY_COMPILER_DISCLOSURE_ROW_FLOW_H_

#include <span>
#include <vector>

#include "compiler/mergeable/entry.h"

// Follows the rows of clients through an entry point, to see what a private sum protects. The
// checks throw error[privacy] at the line that is at fault.
namespace tributary::ir {

// Whether the entry point adds noise anywhere: at the clients, or at the server.
bool UsesPrivacy(const Entry& entry);

// For each stage, the parameters whose rows its private sums take.
std::vector<std::vector<const Entry::Parameter*>> FindSummedParameters(const Entry& entry);

// Every program must pass this check. What one unit adds to a private sum must depend on no other
// unit.
void CheckPrivateSums(std::span<const Entry> entries);

// A dataset under a privacy budget must pass this check. Nothing of `parameter` may leave the
// client, stay in its state, or decide a branch or a failure, except through private sums.
void CheckOnlyPrivateSumsSee(const Entry& entry, const Entry::Parameter& parameter);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_DISCLOSURE_ROW_FLOW_H_

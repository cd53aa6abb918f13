#ifndef TRIBUTARY_RUNTIME_MERGEABLE_CONTEXT_H_
#define TRIBUTARY_RUNTIME_MERGEABLE_CONTEXT_H_

#include <atomic>
#include <span>

#include "absl/status/statusor.h"
#include "runtime/arguments.h"
#include "runtime/roster.h"

namespace tributary {

// One call of an entry point, and who it runs on.
struct EntryCall {
  const ExecutableEntry& entry;
  const EntryArguments& arguments;
  // The first parameter of step and of evaluate. Null otherwise.
  const PlacedValues* state;
  std::span<const Participant> cohort;
  // For the clients that no site holds. Not empty.
  std::span<Executor* const> pool;
  int subrounds;
};

// The one scheduler, for simulation and deployment alike. For each stage it runs prepare, slices
// the cohort, runs up_to_merge on the executors, merges the partials in the order of the slices,
// and runs after_merge. It holds a bounded number of partials, whatever the size of the cohort.
//
// Returns a value for each leaf of the result. If several slices fail, it is the first one's
// failure. That of a lost executor is kUnavailable.
absl::StatusOr<PlacedValues> RunMergeable(const EntryCall& call, const Context& context);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_MERGEABLE_CONTEXT_H_

#ifndef TRIBUTARY_RUNTIME_SCHEDULE_MERGEABLE_CONTEXT_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_MERGEABLE_CONTEXT_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/job/arguments.h"
#include "runtime/job/client_states.h"
#include "runtime/job/privacy_account.h"
#include "runtime/schedule/dispatcher.h"
#include "runtime/schedule/secure_sum_driver.h"

namespace tributary {

// One call of an entry point.
struct EntryCall {
  const ExecutableEntry& entry;
  const EntryArguments& arguments;
  // The first parameter of step and of evaluate, with nothing in its parts at the clients.
  const PlacedValues& state;
  // If the entry point reads its clients' state, each client of the cohort has one here.
  const ClientStates& client_states;
  SecureSumEvents secure_sum_events;
};

struct CallResult {
  // One for each leaf of the result, with nothing in those that the clients store.
  PlacedValues values;
  int64_t clients = 0;
  // Each client that has stored a state, with the value unless a site has it.
  std::vector<std::pair<Participant, std::optional<Value>>> stored;
  // Who sent the first partial that held a NaN, if the entry point is step.
  std::string nan_source;
  // The bytes of the elements that the server sent to subrounds and got from them, without retries.
  int64_t bytes_sent = 0;
  int64_t bytes_received = 0;
  // What those two would be if each client were a subround of its own.
  int64_t bytes_to_each = 0;
  int64_t bytes_from_each = 0;
  // The bytes of the records that the server passed on in joint stages.
  int64_t bytes_relayed = 0;
  Spending spent;
};

// The one scheduler, for simulation and deployment alike. For each stage it runs prepare, runs
// up_to_merge on the slices of the cohort, merges the partials in the order of the slices, and runs
// after_merge. The status is kUnavailable if a worker was lost and the call has to start again.
absl::StatusOr<CallResult> RunMergeable(const EntryCall& call, const CallWorkers& workers,
                                        const Context& context);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_MERGEABLE_CONTEXT_H_

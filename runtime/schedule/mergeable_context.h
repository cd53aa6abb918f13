#ifndef TRIBUTARY_RUNTIME_SCHEDULE_MERGEABLE_CONTEXT_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_MERGEABLE_CONTEXT_H_

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/job/arguments.h"
#include "runtime/job/client_states.h"
#include "runtime/job/privacy_account.h"
#include "runtime/schedule/dispatcher.h"
#include "runtime/schedule/secure_sum_driver.h"
#include "runtime/schedule/update_driver.h"

namespace tributary {

// A call of step in an asynchronous simulation, where each client is a subround of its own.
struct SimulatedBuffer {
  // One for each client of the cohort.
  std::vector<Arrival> arrivals;
  // The states that they were sent in earlier rounds, by round.
  const std::map<int64_t, PlacedValues>& earlier_states;
};

// One call of an entry point.
struct EntryCall {
  const ExecutableEntry& entry;
  const EntryArguments& arguments;
  // The first parameter of step and of evaluate, with nothing in its parts at the clients.
  const PlacedValues& state;
  // If the entry point reads its clients' state, each client of the cohort has one here.
  const ClientStates& client_states;
  const std::optional<ir::Type>& client_state;
  SecureSumEvents secure_sum_events;
  // An asynchronous round has one of these. The driver chooses among the clients of the cohort.
  const SimulatedBuffer* simulated = nullptr;
  UpdateDriver* driver = nullptr;
};

// A state that a client has stored, with its value unless a site has that.
struct StoredState {
  Participant participant;
  int64_t version;
  std::optional<Value> value;
};

struct CallResult {
  // One for each leaf of the result, with nothing in those that the clients store.
  PlacedValues values;
  int64_t clients = 0;
  std::vector<StoredState> stored;
  // What the call's UpdateDriver gave, in the order of arrival and without the values.
  std::vector<UpdateDriver::Update> updates;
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

// Returns the indices of a buffer's updates in the order in which they are merged: by their rounds
// and then by the roster. So the order of arrival within a buffer does not change the bits.
std::vector<size_t> MergeOrder(std::span<const Arrival> arrivals);
Arrival ArrivalOf(const UpdateDriver::Update& update);

// The one scheduler, for simulation and deployment alike. For each stage it runs prepare, runs
// up_to_merge on the slices of the cohort, merges the partials in the order of the slices, and runs
// after_merge. The status is kUnavailable if a worker was lost and the call has to start again.
absl::StatusOr<CallResult> RunMergeable(const EntryCall& call, const CallWorkers& workers,
                                        const Context& context);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_MERGEABLE_CONTEXT_H_

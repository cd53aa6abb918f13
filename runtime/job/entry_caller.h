#ifndef TRIBUTARY_RUNTIME_JOB_ENTRY_CALLER_H_
#define TRIBUTARY_RUNTIME_JOB_ENTRY_CALLER_H_

#include <atomic>
#include <functional>
#include <set>
#include <string>
#include <string_view>

#include "runtime/job/asynchronous_rounds.h"
#include "runtime/schedule/membership.h"
#include "runtime/schedule/mergeable_context.h"

namespace tributary {

// Calls the entry points of one job on whoever is there. A call that cannot go on for want of a
// worker starts again, a few times at most; it computes the same bits if it has the same clients.
class EntryCaller {
 public:
  struct Outcome : CallResult {
    absl::Duration elapsed;
    Coverage coverage;
    // The names of the clients that took part, if the result has a value for each. A client at a
    // site is named SITE/CLIENT.
    std::vector<std::string> names;
    // The buffer of an asynchronous step, in the order of arrival.
    std::vector<Arrival> arrivals;
    // How long a step took on a simulation's virtual clock.
    std::optional<double> simulated_time;
  };

  struct Job {
    const JobSpec& spec;
    const Arguments& arguments;
    const JobSetup& setup;
    const JobEvents& events;
    Membership& membership;
    ClientStates& client_states;
    const std::atomic<bool>& cancelled;
    const std::atomic<bool>& pausing;
    // Stores the membership as it is now, for a server that restarts before the next commit.
    std::function<void()> store_membership;
    // Is asked before each attempt, once its workers are known. A failure ends the call.
    std::function<absl::Status()> review_data;
  };

  // Invocations are numbered above those of every earlier `epoch`.
  EntryCaller(const Job& job, int64_t epoch);

  // Null unless the job has the option `buffer`.
  AsynchronousRounds* asynchronous() { return asynchronous_ ? &*asynchronous_ : nullptr; }

  // Clients that have no state yet get theirs from initialize, which is called again for them if
  // need be. What step stores is the caller's to accept.
  absl::StatusOr<Outcome> Call(std::string_view entry, int64_t round, const PlacedValues& state);

 private:
  // What the attempts at one call hand on to the next.
  struct Losses {
    std::set<std::string> dropped;  // Sites.
    int broken_sums = 0;
  };

  absl::StatusOr<Outcome> Attempt(std::string_view entry, int64_t round, const PlacedValues& state,
                                  Losses& losses);
  absl::StatusOr<Outcome> RunStep(EntryCall call, CallWorkers workers, const Context& context);
  absl::StatusOr<Outcome> Run(const EntryCall& call, const CallWorkers& workers,
                              const Context& context);
  absl::Status AwaitWorkers(std::string_view entry, int64_t round);
  void NoteUnmasked(std::string_view entry, int64_t round, std::span<const Participant> cohort,
                    const std::set<std::string>& dropped);
  std::span<const Participant> Cohort(std::string_view entry, int64_t round,
                                      std::vector<Participant>& storage) const;
  bool LacksState(std::string_view entry, const Participant& participant) const;

  const Job job_;
  int64_t last_invocation_;
  // The privacy cost of calling initialize again for new clients. The next outcome includes it.
  Spending spent_on_newcomers_;
  std::optional<AsynchronousRounds> asynchronous_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_ENTRY_CALLER_H_

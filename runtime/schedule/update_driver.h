#ifndef TRIBUTARY_RUNTIME_SCHEDULE_UPDATE_DRIVER_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_UPDATE_DRIVER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "executors/executor.h"
#include "runtime/schedule/buffer_rules.h"
#include "runtime/schedule/dispatcher.h"

namespace tributary {

// Drives asynchronous rounds at sites. It keeps clients training from one call of step to the next,
// and gives each call the updates that arrive first. It stores nothing: an update that no commit
// has counted is simply computed again after a restart.
//
// A client that has trained asks for its staleness. It is told only when the buffer has room for
// it, since more steps could otherwise pass while its update waited here.
class UpdateDriver {
 public:
  struct Update {
    Participant participant;
    std::shared_ptr<const FleetMember> site;  // This keeps the participant's holder alive.
    int64_t invocation = 0;
    int64_t round = 0;  // The one in which it was started.
    int64_t staleness = 0;
    SubroundResult result;
  };

  struct Host {
    // Numbers an invocation above all before it.
    std::function<int64_t()> next_invocation;
    // Shares the ownership of a site of the cohort.
    std::function<std::shared_ptr<const FleetMember>(const FleetMember*)> keep;
    // Is told of each client whose update is too stale to be taken.
    std::function<void(const Participant&)> too_stale;
  };

  explicit UpdateDriver(Host host) : host_(std::move(host)) {}
  ~UpdateDriver() { Abandon(); }

  // Makes the request that sends a client the present state.
  using MakeRequest = absl::FunctionRef<absl::StatusOr<SubroundRequest>(const Slice&)>;

  // Returns the buffer of `round` in the order of arrival, from among the cohort of `workers`. The
  // status is kUnavailable if a site is lost that the quorum cannot do without. What has arrived is
  // then kept for the next call.
  absl::StatusOr<std::vector<Update>> Fill(int64_t round, const CallWorkers& workers,
                                           const std::atomic<bool>& cancelled,
                                           MakeRequest make_request);

  // Stops all clients, and forgets the updates that have arrived.
  void Abandon();

 private:
  struct Running : Update {
    absl::Time since;
    FuturePtr<SubroundResult> future;
    std::optional<absl::Time> admitted;
  };
  class Round;

  void Stop(absl::FunctionRef<bool(const Running&)> matches);

  const Host host_;
  std::list<Running> running_;  // The oldest is first.
  std::vector<Update> arrived_;
  // A running mean of the time from an admission to the arrival.
  absl::Duration upload_ = absl::Seconds(1);
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_UPDATE_DRIVER_H_

#ifndef TRIBUTARY_RUNTIME_SCHEDULE_DISPATCHER_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_DISPATCHER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/time/clock_interface.h"
#include "runtime/job/job_spec.h"
#include "runtime/schedule/roster.h"

namespace tributary {

// Who runs one call of an entry point, and how long they are waited for.
struct CallWorkers {
  std::span<const Participant> cohort;
  // Returns the executors for clients that no site holds, as they are now.
  std::function<std::vector<const FleetMember*>()> pool;
  // Null unless the program uses secrets.
  const FleetMember* dealer = nullptr;
  // The least of the cohort that the call may end with.
  Headcount quorum;
  // The dispatcher adds each site that the call has to do without.
  std::set<std::string>& dropped;
  const JobOptions& options;
  absl::Clock& clock;
  std::function<void(const std::string&)> notice;
};

// How the protocols of a call let it be sliced, and let it recover from the loss of a worker.
struct CallPlan {
  int subrounds = 1;
  // Whether the slices of a pool's worker may move to other workers.
  bool moves_slices = true;
  // Whether a site's clients may drop out, if the quorum can do without them.
  bool drops_sites = true;
  // For each stage, whether it leaves values at the executor for later stages. A slice that moves
  // repeats such stages first.
  std::vector<bool> keeps_values;
};

// Neighbouring clients of the cohort: one slice, or `count` slices from `index` on.
struct Slice {
  int index = 0;
  std::span<const Participant> clients;
  // A slice stays with its worker while it can, since a stage may leave values there for the next.
  const FleetMember* worker = nullptr;
  int count = 1;
};

// Places the slices of one call on workers, waits for replies, and recovers from workers that are
// lost or late. It knows no protocol: a driver makes the requests and reads the replies.
//
// A method's status is kUnavailable if the call cannot recover and has to start again.
class Dispatcher {
 public:
  // A request that a driver has started.
  struct Sent {
    const FleetMember* worker;
    AnyFuture* future;
  };

  // `workers` and `cancelled` must outlive it.
  Dispatcher(const CallWorkers& workers, CallPlan plan, int64_t invocation,
             const std::atomic<bool>& cancelled);
  // Ends the invocation at every worker that may have had a part in it.
  ~Dispatcher();

  // Either all clients of a call are at sites or none is.
  bool is_at_sites() const { return is_at_sites_; }
  const CallWorkers& workers() const { return workers_; }
  int64_t invocation() const { return invocation_; }
  int stage() const { return stage_; }
  int slices() const { return static_cast<int>(slices_.size()); }
  // Returns `count` slices from `first` on, which have the same worker.
  Slice RangeOf(int first, int count = 1) const;
  // Whether the slices after one that drops out should move up in the tree of merges. The result is
  // then that of a call which never had the site. No worker may merge in such a call.
  bool closes_gaps() const { return closes_gaps_; }

  // The call's executors that are other processes.
  struct Remotes {
    int count = 0;
    absl::Duration round_trip;        // The longest.
    int64_t spare_bytes = INT64_MAX;  // The least.
  };
  Remotes Survey();

  // What follows is about this stage. Stages begin in order.
  void BeginStage(int stage);

  // Gives a worker to every slice that has not dropped out, and returns those slices. It is for
  // protocols whose workers must know of each other before any of them starts.
  absl::StatusOr<std::vector<Slice>> PlaceAll();
  // The workers of the slices that have not dropped out.
  std::set<const FleetMember*> RemainingWorkers() const;

  struct Pace {
    // How many replies may travel while one is consumed.
    size_t prefetched = 1;
    // Whether one request covers all the neighbouring slices that a worker has. A worker of a pool
    // that runs out of work then takes some over from another.
    bool joins_slices = false;
  };

  // Gets replies that cover each slice that does not drop out, and gives them to `consume` in
  // order. `start` sends the request of a stage to the slice's worker. It is called again for a
  // slice that moves, and then also for earlier stages. Only a bounded number of requests is
  // unconsumed at a time. If several slices fail, the result is the failure of the first.
  template <typename Reply>
  absl::Status RunInOrder(
      absl::FunctionRef<absl::StatusOr<FuturePtr<Reply>>(int stage, const Slice&)> start,
      absl::FunctionRef<absl::Status(const Slice&, Reply)> consume, const Pace& pace) {
    return RunAnyInOrder(
        [start](int stage, const Slice& slice) -> absl::StatusOr<std::unique_ptr<AnyFuture>> {
          return start(stage, slice);
        },
        [consume](const Slice& slice, AnyFuture& future) {
          return consume(slice, static_cast<Future<Reply>&>(future).Take());
        },
        pace);
  }

  // Waits for the reply to a request that no other worker could answer, and that was sent at
  // `asked`. A worker that takes too long counts as lost; `subject` says what it has not answered.
  // A reply that is on its way is late only if nothing arrives from its worker.
  absl::Status AwaitOne(const Sent& sent, absl::Time asked, std::string_view subject) const;

  // Waits for the replies to requests that depend on each other and on `helper`, which does not
  // reply unless it fails. The first of them to fail, or to fall silent, ends the wait.
  absl::Status AwaitAll(std::span<const Sent> requests, const Sent& helper) const;

  // Stops the work of a worker that has been lost or has refused, as `cause` says.
  void Dismiss(const FleetMember& worker, const absl::Status& cause) const;
  // Goes on without the clients of `site`. Returns `cause` if the call cannot do without them.
  absl::Status DropSite(const FleetMember& site, const absl::Status& cause);

 private:
  using StartAny =
      absl::FunctionRef<absl::StatusOr<std::unique_ptr<AnyFuture>>(int stage, const Slice&)>;
  using ConsumeAny = absl::FunctionRef<absl::Status(const Slice&, AnyFuture&)>;

  // A request for several slices is recorded in the first of them, whose `count` says how many it
  // covers. The others have no request of their own.
  struct Progress : Slice {
    bool is_dropped = false;
    int tries = 0;
    int stage = 0;  // The stage of `running`, which is behind while earlier stages are repeated.
    std::unique_ptr<AnyFuture> running;
    AnyFuture::Progress seen;
    absl::Time asked_to_shorten = absl::InfinitePast();
  };

  absl::Time Now() const { return workers_.clock.TimeNow(); }
  size_t After(size_t request) const { return request + slices_[request].count; }

  // Placement.
  void RefreshPool();
  const FleetMember* LeastBusy();
  absl::Status Divide();
  void Join();
  absl::Status Start(Progress& slice, StartAny start);
  absl::Status StartWhatFits(StartAny start);

  // Balance.
  bool CanRebalance() const;
  std::vector<const FleetMember*> IdleWorkers() const;
  absl::Status Rebalance(StartAny start);
  absl::Status Split(Progress& slice, StartAny start);

  // Deadlines.
  absl::Status RunAnyInOrder(StartAny start, ConsumeAny consume, const Pace& pace);
  absl::StatusOr<std::unique_ptr<AnyFuture>> AwaitHead(StartAny start);
  void Prefetch();
  bool IsLate(const Progress& slice, absl::Time since) const;
  std::string Laggards() const;

  // Recovery.
  bool CanReplace(const Progress& slice);
  absl::Status Replace(Progress& slice, const absl::Status& cause);
  int FirstNeededStage(int from) const;
  bool HasQuorumWithout(const FleetMember& site, bool only_computed) const;

  const CallWorkers& workers_;
  const CallPlan plan_;
  const int64_t invocation_;
  const std::atomic<bool>& cancelled_;
  const bool is_at_sites_;
  std::vector<Progress> slices_;
  bool closes_gaps_ = false;

  std::vector<const FleetMember*> pool_;
  absl::Time pool_time_ = absl::InfinitePast();
  std::set<const FleetMember*> failed_;
  // How many requests of each worker have not been consumed.
  absl::flat_hash_map<const FleetMember*, int> loads_;

  int stage_ = 0;
  Pace pace_;
  absl::Time stage_start_;
  size_t head_ = 0;       // The slice that is consumed next.
  size_t unstarted_ = 0;  // Every slice before this one has been started.
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_DISPATCHER_H_

#ifndef TRIBUTARY_RUNTIME_SCHEDULE_SUBROUNDS_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_SUBROUNDS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "runtime/job/job_spec.h"
#include "runtime/schedule/roster.h"
#include "runtime/schedule/secure_stage.h"

namespace tributary {

// Who runs one call of an entry point, and how long they are waited for.
struct Staff {
  std::span<const Participant> cohort;
  // The executors for clients that no site holds, as they are now.
  std::function<std::vector<const FleetMember*>()> pool;
  // The least that the call may end with.
  Headcount quorum;
  const JobOptions& options;
  std::function<void(const std::string&)> notice;
  // Gets each site that the call has gone on without.
  std::set<std::string>& dropped;
  const FleetMember* dealer = nullptr;
  // Called before anyone is asked to unmask a secure sum, and after one has lost too many members.
  std::function<void()> before_unmasking;
  std::function<void()> after_broken_sum;
};

// Slices a cohort, and gets a result for each slice of each stage in spite of workers that are lost
// or late. In a pool such a worker's slices move to others, which first repeat the earlier stages
// that left values behind. A site's clients drop out, as do those of one that refuses, if the
// quorum can do without them. If any stage is joint, each client is a slice, and any loss makes the
// call start again. So does a loss in a pool if any stage has secure sums.
class Subrounds {
 public:
  struct Slice {
    std::span<const Participant> clients;
    // Once chosen it stays while it can, since a stage may leave values there for the next.
    const FleetMember* member = nullptr;
  };
  using MakeRequest = std::function<absl::StatusOr<SubroundRequest>(int stage, const Slice&)>;
  using Consume = absl::FunctionRef<absl::Status(int index, const Slice&, SubroundResult)>;

  // All of these must outlive it.
  Subrounds(const ir::Entry& entry, const Staff& staff, const Context& context,
            MakeRequest make_request);
  ~Subrounds();

  // Gives each slice's result to `consume` once, in order, and holds a bounded number of them. If
  // several slices fail, it is the first one's failure. It is kUnavailable if the call has to start
  // again.
  absl::Status RunStage(int stage, Consume consume);

  // What unmasks the secure sums of the last stage. Null if it had no masks.
  const secure_sum::Collector* collector() const {
    return secure_stage_ ? &secure_stage_->collector() : nullptr;
  }

  // Between the parties and the dealer, so far.
  int64_t relayed_bytes() const { return relayed_bytes_; }

 private:
  struct Progress : Slice {
    bool is_at_site = false;
    bool is_dropped = false;
    int tries = 0;
    int stage = 0;  // Of `running`. It is behind while earlier stages are repeated.
    std::unique_ptr<Subround> running;
  };

  absl::Status BeginSecureSums();
  absl::Status AfterSecureSteps(absl::Status status) const;
  absl::Status RunInOrder(Consume consume);
  absl::Status RunJointly(Consume consume);
  absl::StatusOr<SubroundRequest> RequestFor(const Progress& slice);
  // Nothing if the slice has been dropped.
  absl::StatusOr<std::optional<SubroundResult>> AwaitHead();
  absl::Status Start(Progress& slice);
  absl::Status StartWhatFits();
  const FleetMember* LeastBusy();
  int FirstNeededStage(int from) const;
  bool IsLate(const Progress& slice, absl::Time since) const;
  bool CanReplace(const Progress& slice);
  bool HasQuorumWithout(const FleetMember* site, bool only_computed) const;
  absl::Status Replace(Progress& slice, const absl::Status& cause);
  absl::Status DropSite(const FleetMember* site, const absl::Status& cause);
  std::string Laggards() const;

  const ir::Entry& entry_;
  const Staff& staff_;
  const Context& context_;
  const MakeRequest make_request_;
  std::vector<Progress> slices_;

  std::vector<const FleetMember*> pool_;
  absl::Time pool_time_ = absl::InfinitePast();
  std::set<const FleetMember*> failed_;
  absl::flat_hash_map<const FleetMember*, int> loads_;  // Subrounds that have not been taken.

  bool has_joint_stage_ = false;
  bool has_masked_stage_ = false;
  std::optional<SecureStage> secure_stage_;
  int64_t relayed_bytes_ = 0;
  int stage_ = 0;
  absl::Time stage_start_;
  size_t head_ = 0;       // The slice that is merged next.
  size_t unstarted_ = 0;  // All before it have been started.
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_SUBROUNDS_H_

#ifndef TRIBUTARY_RUNTIME_JOB_JOB_H_
#define TRIBUTARY_RUNTIME_JOB_JOB_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/job/committer.h"
#include "runtime/job/entry_caller.h"
#include "runtime/job/goal.h"
#include "runtime/job/server_state.h"
#include "runtime/schedule/fleet.h"
#include "runtime/session.h"
#include "runtime/store/run_folder.h"

namespace tributary {

// The order of a job's work: initialize, the rounds, their evaluations and their commits. A Session
// owns one, and all that it refers to. Its methods throw an Error if they pass the memory limit.
class Job {
 public:
  // `host` has both of its flags. `epoch` is above that of every earlier run of this job. There is
  // a `committer` if the host has a folder.
  Job(const JobSpec& spec, Arguments arguments, JobSetup setup, std::unique_ptr<Fleet> fleet,
      const JobEvents& events, const SessionHost& host, Committer* committer, int64_t epoch);

  // Restores what the host's folder has of the job. It must come first.
  absl::Status Start();

  bool is_done() const { return is_done_; }
  // The round's commit may still be under way when this returns.
  absl::StatusOr<RoundResult> Step();
  TypedValue state() const { return state_.typed(); }

 private:
  absl::Status Resume(const Checkpoint& last);
  absl::Status AwaitClients() { return membership_.Await(*host_.cancelled, *host_.pausing, {}); }
  absl::Status ReviewData() { return privacy_.Review(membership_.roster().overlaps()); }
  absl::Status RestoreEarlierStates(const Checkpoint& last);
  absl::Status Initialize();
  absl::Status AdoptClients();

  absl::StatusOr<RoundResult> RunMain();
  absl::StatusOr<RoundResult> RunRound(int64_t round);
  absl::StatusOr<RoundResult> EndAtLastCommit();
  absl::Status Evaluate(RoundResult& result);
  absl::StatusOr<RoundResult> Finish(RoundResult result);
  void CompareWithReplay(const RoundResult& result) const;
  absl::Status Commit(const RoundResult& result, Checkpoint checkpoint, absl::Cord state);

  bool CanRunAhead() const;
  bool IsOutOfBudget(int64_t round);
  const ir::Type& ResultType(std::string_view entry) const;
  const ir::Type& MetricsType() const { return ResultType(Program::kStep).elements()[1]; }
  const std::optional<ir::Type>& client_state() const { return spec_.executable->client_state(); }

  const JobSpec& spec_;
  const Program& program_;
  const Arguments arguments_;
  const JobSetup setup_;
  const std::unique_ptr<Fleet> fleet_;
  const JobEvents& events_;
  const SessionHost& host_;
  Committer* const committer_;
  Membership membership_;
  ServerState state_;
  ClientStates client_states_;
  EntryCaller caller_;
  Goal goal_;
  PrivacyAccount privacy_;
  // The next round is expected to cost as much privacy as the last one did.
  Spending last_step_;
  JobIdentity identity_;
  std::optional<double> simulated_time_;
  // The last round that has ended. Round 0 is the state that a process starts with.
  std::optional<int64_t> round_;
  bool is_done_ = false;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_JOB_H_

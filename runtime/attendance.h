#ifndef TRIBUTARY_RUNTIME_ATTENDANCE_H_
#define TRIBUTARY_RUNTIME_ATTENDANCE_H_

#include <atomic>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/fleet.h"
#include "runtime/job_spec.h"
#include "runtime/roster.h"

namespace tributary {

// Decides whether a job has the executors and the clients that it needs, and waits for them.
class Attendance {
 public:
  // Everything given must outlive it.
  Attendance(const JobSpec& spec, const Arguments& arguments, const JobSetup& setup, Fleet& fleet,
             const JobEvents& events)
      : spec_(spec),
        setup_(setup),
        fleet_(fleet),
        events_(events),
        roster_(spec, arguments),
        has_lists_(HasLists(arguments)) {}

  // Returns once a round can start, after saying what it waits for, and fails if that does not come
  // within the job's limit. The accessors are valid from then until the next call.
  absl::Status Await(const std::atomic<bool>& cancelled);

  const Roster& roster() const { return roster_; }
  // The executors for clients that no site holds.
  const std::vector<Executor*>& pool() const { return pool_; }

 private:
  // What is lacking.
  struct Shortfall {
    std::string what;
    // If it does not come, the job was wrong rather than unlucky.
    bool is_refusal = false;
  };
  using Verdict = absl::StatusOr<std::optional<Shortfall>>;

  Members AwaitAnswers(const std::atomic<bool>& cancelled, absl::Time start);
  Verdict Review(const Members& present);
  absl::Status Admit(const Member& member, const Members& pool) const;
  absl::Status Sort(const Members& present, Members& sites, Members& pool);
  std::optional<Shortfall> MissingDataset(const Members& holders, bool anyone_is_there) const;
  std::string AbsentSites(const Members& sites) const;
  bool HasSettled() const;

  const JobSpec& spec_;
  const JobSetup& setup_;
  Fleet& fleet_;
  const JobEvents& events_;
  Roster roster_;
  // Values bound to clients by position, so the clients must stay those that the job started with.
  const bool has_lists_;
  // What the pool held when the job started.
  std::optional<Holdings> pool_holdings_;
  Members present_;
  std::vector<Executor*> pool_;
  std::set<std::string> known_sites_;
  bool has_started_ = false;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_ATTENDANCE_H_

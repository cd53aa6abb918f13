#ifndef TRIBUTARY_RUNTIME_SCHEDULE_MEMBERSHIP_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_MEMBERSHIP_H_

#include <atomic>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/clock_interface.h"
#include "runtime/job/job_spec.h"
#include "runtime/schedule/fleet.h"
#include "runtime/schedule/roster.h"
#include "runtime/store/checkpoint.h"

namespace tributary {

// Decides whether a job has the executors and the clients that it needs, and waits for them.
class Membership {
 public:
  // Everything given must outlive it.
  Membership(const JobSpec& spec, const Arguments& arguments, const JobSetup& setup, Fleet& fleet,
             const JobEvents& events, absl::Clock& clock = absl::Clock::GetRealClock())
      : spec_(spec),
        setup_(setup),
        fleet_(fleet),
        events_(events),
        clock_(clock),
        roster_(spec, arguments),
        has_lists_(HasLists(arguments)),
        is_closed_(has_lists_ || spec.executable->has_parties()) {}

  // A job that is resumed calls Restore before the first Await.
  void Restore(MembershipSnapshot membership);
  MembershipSnapshot Snapshot() const;

  // What one call needs beside the job's quorum.
  struct Needs {
    std::set<std::string> sites;
    bool has_secure_sum = false;
  };

  // Returns once a round can start, after saying what it waits for, and fails if that does not come
  // within the job's limit. It gives up once `cancelled` is set, and does not wait while `pausing`
  // is. What the other methods return is valid from then until the next call.
  absl::Status Await(const std::atomic<bool>& cancelled, const std::atomic<bool>& pausing,
                     const Needs& needs);
  // The next Await gives these sites a while to come back, even if the quorum can do without them.
  void Expect(std::set<std::string> sites) { awaited_sites_ = std::move(sites); }

  // Records whom a secure sum of `entry` is unmasked with. A repeat of that call must have the same
  // clients, since two sums would show their difference.
  void NoteUnmasked(std::string_view entry, UnmaskedCall call);
  // Returns null unless that call has been recorded.
  const UnmaskedCall* FindUnmasked(std::string_view entry, int64_t round) const;

  absl::Clock& clock() const { return clock_; }
  bool has_sites() const { return !sites_.empty(); }
  const Roster& roster() const { return roster_; }
  // The sites that the job has seen with its data, and that are gone, not ready or left out.
  std::set<std::string> MissingSites() const;
  // Records sites that a round lost after it had started, so that their return is announced.
  void NoteMissed(const std::set<std::string>& sites) {
    announced_absent_.insert(sites.begin(), sites.end());
  }
  // How much of a cohort a round cannot do without.
  Headcount Quorum(const Headcount& cohort) const;

  // Shares the ownership of a site that the roster has, which may then outlast the next Await.
  std::shared_ptr<const FleetMember> Keep(const FleetMember* site) const;

  // Null unless the program uses secrets.
  const FleetMember* dealer() const { return dealer_.get(); }
  // The executors for clients that no site holds, including those that have joined since the last
  // Await.
  std::vector<const FleetMember*> CurrentPool();

 private:
  // Something that the job lacks, and waits for.
  struct Shortfall {
    std::string what;
    // If it does not come, the job was wrong rather than unlucky.
    bool is_refusal = false;
    // It is known to be on its way.
    bool is_coming = false;
  };
  using Verdict = absl::StatusOr<std::optional<Shortfall>>;

  struct Sorted {
    FleetMembers sites;
    FleetMembers pool;
    FleetMembers dealers;
  };

  // The sites that have taken part, and are not there now.
  std::set<std::string> AbsentSites() const;
  bool IsPresent(const std::string& site) const;
  FleetMembers AwaitAnswers(const std::atomic<bool>& cancelled, absl::Time& start);
  Verdict Review(const FleetMembers& present);
  absl::Status Admit(const FleetMember& member, const FleetMembers& pool) const;
  absl::Status AdmitSite(const FleetMember& site) const;
  absl::StatusOr<Sorted> Sort(const FleetMembers& present);
  std::optional<Shortfall> MissingDataset(const FleetMembers& holders, bool anyone_is_there) const;
  Verdict CountClients(bool has_sites, const std::string& absent) const;
  std::optional<Shortfall> FindUnmet(const Needs& needs) const;
  std::optional<Shortfall> FindUnapproved(const std::optional<Shortfall>& other) const;
  absl::Duration ReturnWait() const;
  bool HasSettled(absl::Duration waited) const;
  absl::Status CheckPatience(const Shortfall& shortfall, absl::Duration waited) const;
  void Start();

  const JobSpec& spec_;
  const JobSetup& setup_;
  Fleet& fleet_;
  const JobEvents& events_;
  absl::Clock& clock_;
  Roster roster_;
  // Whether an argument has a value for each client, which is bound to it by position.
  const bool has_lists_;
  // Whether the clients must stay those that the job started with. They must if it has lists, or
  // parties, who all hold shares.
  const bool is_closed_;
  bool has_started_ = false;
  bool has_announced_assets_ = false;
  // The fingerprint of what the pool held when the job started.
  std::string pool_data_;
  std::optional<std::string> pool_device_;  // Once the job runs on a pool.
  // Each site that has taken part, with whether it is there now.
  std::map<std::string, bool> sites_;
  // The sites that the next Await gives time to come back: those of a resumed job's last round, or
  // those given to Expect.
  std::set<std::string> awaited_sites_;
  // The sites that have been seen with the job's data at a time when they could not take part.
  std::set<std::string> other_sites_;
  // MembershipSnapshot describes these two.
  std::map<std::string, std::string> site_data_;
  std::map<std::string, UnmaskedCall, std::less<>> unmasked_;

  std::optional<FleetMembers> reviewed_;
  FleetMembers pool_;
  std::shared_ptr<const FleetMember> dealer_;
  // This keeps alive the workers that have joined the pool since the last Await.
  std::set<std::shared_ptr<const FleetMember>> joined_;
  std::vector<std::string> unanswered_;
  // The sites whose stewards have yet to decide. A site stays here while its worker restarts.
  std::set<std::string> unapproved_;
  // The first refusal by a site that the job may be able to do without.
  absl::Status refusal_;
  std::set<std::string> left_out_;  // The notices that have been given.
  std::set<std::string> announced_absent_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_MEMBERSHIP_H_

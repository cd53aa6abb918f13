#ifndef TRIBUTARY_SITE_APPROVALS_H_
#define TRIBUTARY_SITE_APPROVALS_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "base/database.h"

namespace tributary {

// A job as the server has offered it. The site has computed the digest itself.
struct JobOffer {
  std::string job;
  std::string analyst;
  std::string digest;
};

// The jobs that a site has been offered, and what its steward has decided. An approval is for one
// program and one analyst, and a rejection is for one job. The worker and the steward's commands
// have the file open at the same time. Thread-safe.
class Approvals {
 public:
  enum class Verdict : uint8_t { kNone, kApproved, kRejected, kWithdrawn };

  struct Request {
    JobOffer offer;
    absl::Time asked;
    Verdict verdict = Verdict::kNone;
    bool is_waiting = false;
    // Whether the policy's file or the steward has approved it at any time.
    bool was_let_in = false;
  };

  static constexpr const char* kFile = "approvals.sqlite";

  // `folder` is a site's. If it is empty, everything stays in memory and no program is kept.
  static absl::StatusOr<std::unique_ptr<Approvals>> Open(const std::filesystem::path& folder);

  // Records a job and keeps its program for the steward to read. A job's id stands for one program
  // and one analyst for ever, so that the steward approves what was shown. The status is
  // kFailedPrecondition for an offer that differs from the first one with its id.
  absl::Status Receive(const JobOffer& offer, std::string_view program);
  // The status is kFailedPrecondition if too many other jobs are waiting.
  absl::Status NoteWaiting(const std::string& job);
  absl::Status NoteWaitIsOver(const std::string& job, bool is_let_in);
  // A worker calls this when it starts, since the last one may have crashed.
  absl::Status NoteNoneWaiting();

  absl::StatusOr<Verdict> VerdictOn(const JobOffer& offer);
  // Returns every job, the oldest first.
  absl::StatusOr<std::vector<Request>> Requests();
  std::filesystem::path ProgramFile(const JobOffer& offer) const;

  // These three are the steward's decisions. Each is also entered in the audit log.
  absl::Status Approve(const JobOffer& offer);
  absl::Status Reject(const JobOffer& offer);
  // Takes back the approval, and stops all the jobs that it has covered.
  absl::Status Withdraw(const JobOffer& offer);

 private:
  Approvals(std::filesystem::path folder, Database database)
      : folder_(std::move(folder)), database_(std::move(database)) {}

  absl::Status RemoveAbandonedPrograms() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Decide(std::string_view event, const JobOffer& offer,
                      absl::FunctionRef<absl::Status(Database&)> writes);

  const std::filesystem::path folder_;
  absl::Mutex mutex_;
  Database database_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tributary

#endif  // TRIBUTARY_SITE_APPROVALS_H_

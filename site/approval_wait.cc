#include "site/approval_wait.h"

#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/status_macros.h"
#include "site/audit_log.h"

namespace tributary {
namespace {

// The steward is another process, which only changes files.
constexpr absl::Duration kPoll = absl::Milliseconds(200);

// Returns whether the job is approved.
absl::StatusOr<bool> Wait(SiteFolder& folder, const PolicySource& source, const JobOffer& offer,
                          const Waiter& waiter) {
  using enum Approvals::Verdict;
  Approvals& approvals = folder.approvals();
  absl::StatusOr<Policy> policy = source.Read();
  if (!policy.ok()) return false;
  const bool can_be_approved = folder.is_on_disk() || source.file;
  for (bool is_announced = false;;) {
    TRIB_ASSIGN_OR_RETURN(const Approvals::Verdict verdict, approvals.VerdictOn(offer));
    if (verdict != kNone) return verdict == kApproved;
    if (policy->Approves(offer.digest)) return true;
    if (policy->unapproved == Policy::Unapproved::kRefuse || !can_be_approved) return false;
    // This is repeated, since the same job on a lost connection may have cleared the mark since.
    TRIB_RETURN_IF_ERROR(approvals.NoteWaiting(offer.job));
    if (!std::exchange(is_announced, true)) {
      TRIB_RETURN_IF_ERROR(folder.Audit(AuditLine("waiting", offer)));
      const Log log = Log().With("job", offer.job).With("analyst", offer.analyst);
      log.Info("waiting for the approval of program ", offer.digest);
      waiter.announce();
    }
    if (!waiter.pause(kPoll)) return absl::CancelledError("the job was closed");
    // A slip in editing the policy should not end the jobs that are waiting.
    if (absl::StatusOr<Policy> edited = source.Read(); edited.ok()) policy = std::move(edited);
  }
}

absl::Status ReceiveAndWait(SiteFolder& folder, const PolicySource& source, const JobOffer& offer,
                            std::string_view program, const Waiter& waiter) {
  TRIB_RETURN_IF_ERROR(folder.approvals().Receive(offer, program));
  const absl::StatusOr<bool> is_approved = Wait(folder, source, offer, waiter);
  TRIB_RETURN_IF_ERROR(folder.approvals().NoteWaitIsOver(offer.job, is_approved.value_or(false)));
  return is_approved.status();
}

}  // namespace

absl::Status AwaitSteward(SiteFolder& folder, const PolicySource& source, const JobOffer& offer,
                          std::string_view program, const Waiter& waiter) {
  const absl::Status status = ReceiveAndWait(folder, source, offer, program, waiter);
  if (status.ok() || absl::IsCancelled(status)) return status;
  if (absl::IsFailedPrecondition(status)) return Refused(status.message());
  Log().With("job", offer.job).Warning(status.message());
  return Failed("the site cannot record the job; the details are in its own log");
}

}  // namespace tributary

#include "runtime/schedule/secure_sum_driver.h"

#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/error.h"
#include "base/status_macros.h"

namespace tributary {

SecureSumDriver::SecureSumDriver(Dispatcher& dispatcher, StageCall stage,
                                 const SecureSumEvents& events)
    : dispatcher_(dispatcher), stage_(std::move(stage)), events_(events) {}

absl::Status SecureSumDriver::AgreeOnMasks() { return ReportIfBroken(Begin()); }

absl::Status SecureSumDriver::CollectShares() { return ReportIfBroken(End()); }

absl::Status SecureSumDriver::ReportIfBroken(absl::Status status) const {
  if (absl::IsUnavailable(status)) events_.broken();
  return status;
}

absl::Status SecureSumDriver::Begin() {
  // A client's keys are made at the worker that will run it, so every slice is placed now.
  TRIB_ASSIGN_OR_RETURN(const std::vector<Slice> slices, dispatcher_.PlaceAll());
  absl::flat_hash_map<const FleetMember*, std::vector<Client>> clients;
  for (const Slice& slice : slices) {
    const auto [of_worker, is_new] = clients.try_emplace(slice.worker);
    if (is_new) members_.push_back(slice.worker);
    for (const Participant& each : slice.clients) of_worker->second.push_back(each.client);
  }
  std::vector<int64_t> participants;
  participants.reserve(members_.size());
  for (const FleetMember* const member : members_)
    participants.push_back(stage_.is_at_site ? 1 : std::ssize(clients[member]));
  collector_.emplace(std::move(participants), stage_.is_at_site ? "site" : "client");

  const auto begin = [&](int member, std::string question) {
    return members_[member]->executor->Start(
        BeginSumRequest{stage_, std::move(clients[members_[member]]), std::move(question)});
  };
  const auto drop = [this](const FleetMember& member, const absl::Status& cause) {
    return dispatcher_.DropSite(member, cause);
  };
  TRIB_RETURN_IF_ERROR(RunPhase(begin, drop));
  while (collector_->phase() != secure_sum::Collector::Phase::kUpload)
    TRIB_RETURN_IF_ERROR(Continue(drop));
  return absl::OkStatus();
}

absl::Status SecureSumDriver::End() {
  // A member's merged subrounds are its answer in the upload phase.
  const std::set<const FleetMember*> merged = dispatcher_.RemainingWorkers();
  for (int i = 0; i < std::ssize(members_); ++i) {
    if (merged.contains(members_[i])) TRIB_RETURN_IF_ERROR(collector_->Accept(i, ""));
  }
  TRIB_RETURN_IF_ERROR(Advance());
  std::vector<std::string> notices;
  const auto keep_in_sum = [&notices](const FleetMember& member, const absl::Status& cause) {
    if (!member.is_site) return cause;
    notices.push_back(
        absl::StrCat(cause.message(), "; site ", member.name, " is in the sum already"));
    return absl::OkStatus();
  };
  TRIB_RETURN_IF_ERROR(Continue(keep_in_sum));
  events_.before_unmasking();
  TRIB_RETURN_IF_ERROR(Continue(keep_in_sum));
  // These would be untrue of a sum that stays masked.
  for (const std::string& notice : notices) dispatcher_.workers().notice(notice);
  return absl::OkStatus();
}

absl::Status SecureSumDriver::Continue(Excuse excuse) {
  const auto ask = [this](int member, std::string question) {
    return members_[member]->executor->Start(ContinueSumRequest{stage_, std::move(question)});
  };
  return RunPhase(ask, excuse);
}

// Asks every member that is still present the question of the current phase, and ends the phase.
absl::Status SecureSumDriver::RunPhase(Ask ask, Excuse excuse) {
  std::vector<FuturePtr<SumReply>> replies(members_.size());
  for (int i = 0; i < std::ssize(members_); ++i) {
    if (collector_->IsPresent(i)) replies[i] = ask(i, collector_->Question(i));
  }
  const absl::Time asked = dispatcher_.workers().clock.TimeNow();
  for (int i = 0; i < std::ssize(members_); ++i) {
    if (replies[i] == nullptr) continue;
    const FleetMember& member = *members_[i];
    absl::Status status = dispatcher_.AwaitOne({&member, replies[i].get()}, asked, "a secure sum");
    if (status.ok())
      status = Annotate(collector_->Accept(i, replies[i]->Take().answer), "worker " + member.name);
    if (status.ok()) continue;
    if (!absl::IsUnavailable(status) && status.code() != kRefused) return status;
    dispatcher_.Dismiss(member, status);
    first_loss_.Update(status);
    TRIB_RETURN_IF_ERROR(excuse(member, status));
  }
  return Advance();
}

// If too few members are left, the first loss says more about the cause than the collector can.
absl::Status SecureSumDriver::Advance() {
  const absl::Status status = collector_->Advance();
  if (status.ok() || first_loss_.ok()) return status;
  if (first_loss_.code() == kRefused) return first_loss_;
  return {status.code(), absl::StrCat(status.message(), "\nnote: ", first_loss_.message())};
}

}  // namespace tributary

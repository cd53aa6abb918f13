#include "runtime/schedule/secure_stage.h"

#include <memory>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "base/error.h"
#include "base/status_macros.h"

namespace tributary {
namespace {

using Phase = secure_sum::Collector::Phase;

constexpr absl::Duration kTick = absl::Milliseconds(20);
constexpr absl::Duration kReminder = absl::Seconds(60);

secure_sum::Collector CollectorOf(const std::vector<Assignment>& members) {
  std::vector<int64_t> participants;
  participants.reserve(members.size());
  for (const auto& [member, request] : members)
    participants.push_back(request.is_at_site ? 1 : std::ssize(request.clients));
  return {std::move(participants), members[0].request.is_at_site ? "site" : "client"};
}

}  // namespace

SecureStage::SecureStage(std::vector<Assignment> members, const JobOptions& options,
                         const Context& context,
                         const std::function<void(const std::string&)>& notice)
    : members_(std::move(members)),
      options_(options),
      context_(context),
      notice_(notice),
      collector_(CollectorOf(members_)) {}

absl::Status SecureStage::Begin(Drop drop) {
  while (collector_.phase() != Phase::kUpload) TRIB_RETURN_IF_ERROR(Ask(drop));
  return absl::OkStatus();
}

absl::Status SecureStage::End(const std::set<const FleetMember*>& counted,
                              absl::FunctionRef<void()> before_unmasking) {
  for (int i = 0; i < std::ssize(members_); ++i) {
    if (counted.contains(members_[i].member)) TRIB_RETURN_IF_ERROR(collector_.Accept(i, ""));
  }
  TRIB_RETURN_IF_ERROR(Advance());
  const auto go_on = [this](const FleetMember& member, const absl::Status& cause) {
    if (!member.is_site) return cause;
    notice_(absl::StrCat(cause.message(), "; site ", member.name, " is in the sum already"));
    return absl::OkStatus();
  };
  TRIB_RETURN_IF_ERROR(Ask(go_on));
  before_unmasking();
  return Ask(go_on);
}

absl::Status SecureStage::Ask(Drop drop) {
  std::vector<std::unique_ptr<Subround>> answers(members_.size());
  for (int i = 0; i < std::ssize(members_); ++i) {
    if (!collector_.IsPresent(i)) continue;
    SubroundRequest request = members_[i].request;
    request.question = collector_.Question(i);
    answers[i] = members_[i].member->executor->Start(std::move(request));
    answers[i]->Prefetch();
    members_[i].request.clients.clear();
  }
  const absl::Time asked = absl::Now();
  for (int i = 0; i < std::ssize(members_); ++i) {
    if (answers[i] == nullptr) continue;
    const FleetMember& member = *members_[i].member;
    const absl::Status status = Await(i, *answers[i], asked);
    if (status.ok()) continue;
    if (!absl::IsUnavailable(status) && status.code() != kRefused) return status;
    if (absl::IsUnavailable(status)) member.executor->MarkSuspect();
    member.executor->End(context_.invocation.id);
    first_loss_.Update(status);
    TRIB_RETURN_IF_ERROR(drop(member, status));
  }
  return Advance();
}

absl::Status SecureStage::Await(int member, Subround& answer, absl::Time asked) {
  const std::string& name = members_[member].member->name;
  const absl::Duration limit = options_.round_timeout.value_or(options_.wait.value_or(kLongWait));
  for (absl::Duration reminder = kReminder; !context_.cancelled;) {
    if (const std::optional<absl::StatusOr<SubroundResult>> taken = answer.Take(kTick)) {
      TRIB_RETURN_IF_ERROR(taken->status());
      return Annotate(collector_.Accept(member, *(*taken)->partial[0].tensor.data<std::string>()),
                      "worker " + name);
    }
    if (name.empty()) continue;
    const absl::Duration waited = absl::Now() - asked;
    if (waited > limit) {
      return absl::UnavailableError(absl::StrCat(
          "worker ", name, " has not answered a secure sum in ", absl::FormatDuration(limit)));
    }
    if (waited < reminder) continue;
    notice_(
        absl::StrCat("still waiting for worker ", name, " after ", absl::FormatDuration(reminder)));
    reminder *= 2;
  }
  return absl::CancelledError("the job was cancelled");
}

absl::Status SecureStage::Advance() {
  const absl::Status status = collector_.Advance();
  if (status.ok() || first_loss_.ok()) return status;
  if (first_loss_.code() == kRefused) return first_loss_;
  return {status.code(), absl::StrCat(status.message(), "\nnote: ", first_loss_.message())};
}

}  // namespace tributary

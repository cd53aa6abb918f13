#include "runtime/schedule/subrounds.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "runtime/schedule/cohort.h"
#include "runtime/schedule/joint_stage.h"

namespace tributary {
namespace {

// How many subrounds an executor of a pool may have unmerged, for each of its threads.
constexpr int kWindow = 3;
// A subround that brings down each worker that it reaches should not reach them all.
constexpr int kTries = 3;
constexpr absl::Duration kTick = absl::Milliseconds(20);
constexpr absl::Duration kPoolRefresh = absl::Milliseconds(500);
constexpr absl::Duration kFirstReminder = absl::Seconds(60);

// How many partials may be on their way while one is merged. Each is asked for, so with too few a
// stage takes a round trip for every few slices.
size_t CountPrefetched(const ir::Type& partial) {
  constexpr int64_t kBytes = 16 << 20, kMost = 64, kOfUnknownSize = 2;
  const std::optional<int64_t> bytes = ir::StaticBytes(partial);
  return bytes ? std::clamp<int64_t>(kBytes / std::max<int64_t>(*bytes, 1), 1, kMost)
               : kOfUnknownSize;
}

}  // namespace

Subrounds::Subrounds(const ir::Entry& entry, const Staff& staff, const Context& context,
                     MakeRequest make_request)
    : entry_(entry), staff_(staff), context_(context), make_request_(std::move(make_request)) {
  for (size_t i = 0; i < entry.stages().size(); ++i) {
    has_joint_stage_ |= entry.traffic(i).is_joint;
    has_masked_stage_ |= entry.traffic(i).is_masked;
  }
  const int64_t clients = std::ssize(staff.cohort);
  const std::vector<ClientRange> even =
      SliceCohort(clients, has_joint_stage_ ? static_cast<int>(clients) : staff.options.subrounds);
  for (const auto [begin, end] :
       CutAtSites(even, [&](int64_t i) { return staff.cohort[i].site; })) {
    const FleetMember* const holder = begin < end ? staff.cohort[begin].holder : nullptr;
    slices_.push_back({{staff.cohort.subspan(begin, end - begin), holder}, holder != nullptr});
  }
}

Subrounds::~Subrounds() {
  for (const auto& [member, load] : loads_) member->executor->End(context_.invocation.id);
}

absl::Status Subrounds::RunStage(int stage, Consume consume) {
  stage_ = stage;
  head_ = 0;
  secure_stage_.reset();
  const ir::Traffic& traffic = entry_.traffic(stage);
  if (traffic.is_masked && !context_.job.quick_secure && !staff_.cohort.empty())
    TRIB_RETURN_IF_ERROR(AfterSecureSteps(BeginSecureSums()));
  TRIB_RETURN_IF_ERROR(traffic.is_joint ? RunJointly(consume) : RunInOrder(consume));
  if (!secure_stage_) return absl::OkStatus();
  std::set<const FleetMember*> counted;
  for (const Progress& slice : slices_) {
    if (!slice.is_dropped) counted.insert(slice.member);
  }
  return AfterSecureSteps(secure_stage_->End(counted, staff_.before_unmasking));
}

absl::Status Subrounds::AfterSecureSteps(absl::Status status) const {
  if (absl::IsUnavailable(status)) staff_.after_broken_sum();
  return status;
}

// A client's keys are at one executor, so each slice gets its own now.
absl::Status Subrounds::BeginSecureSums() {
  std::vector<Assignment> members;
  absl::flat_hash_map<const FleetMember*, size_t> numbers;
  for (Progress& slice : slices_) {
    if (slice.is_dropped) continue;
    if (slice.member == nullptr) slice.member = LeastBusy();
    if (slice.member == nullptr) return absl::UnavailableError("no worker of the pool is left");
    ++loads_[slice.member];
    const auto [number, is_new] = numbers.try_emplace(slice.member, members.size());
    if (is_new) {
      TRIB_ASSIGN_OR_RETURN(SubroundRequest request, make_request_(stage_, {{}, slice.member}));
      request.supplied.clear();
      request.is_at_site = slice.is_at_site;
      members.push_back({slice.member, std::move(request)});
    }
    for (const Participant& each : slice.clients)
      members[number->second].request.clients.push_back(each.client);
  }
  for (const auto& [member, number] : numbers) loads_[member] = 0;
  return secure_stage_.emplace(std::move(members), staff_.options, context_, staff_.notice)
      .Begin([this](const FleetMember& member, const absl::Status& cause) {
        return slices_[0].is_at_site && !has_joint_stage_ ? DropSite(&member, cause) : cause;
      });
}

absl::Status Subrounds::RunInOrder(Consume consume) {
  stage_start_ = absl::Now();
  unstarted_ = 0;
  for (Progress& slice : slices_) {
    slice.stage = stage_;
    // Sites have no one to share their work with, so they get all of it at once.
    if (slice.is_at_site && !slice.is_dropped) TRIB_RETURN_IF_ERROR(Start(slice));
  }
  for (head_ = 0; head_ < slices_.size(); ++head_) {
    TRIB_ASSIGN_OR_RETURN(std::optional<SubroundResult> result, AwaitHead());
    if (!result) continue;
    TRIB_RETURN_IF_ERROR(consume(static_cast<int>(head_), slices_[head_], *std::move(result)));
  }
  return absl::OkStatus();
}

absl::Status Subrounds::RunJointly(Consume consume) {
  std::vector<Assignment> parties;
  for (Progress& slice : slices_) {
    slice.stage = stage_;
    if (slice.member == nullptr) slice.member = LeastBusy();
    if (slice.member == nullptr) return absl::UnavailableError("no worker of the pool is left");
    TRIB_ASSIGN_OR_RETURN(SubroundRequest request, RequestFor(slice));
    parties.push_back({slice.member, std::move(request)});
  }
  TRIB_ASSIGN_OR_RETURN(JointResults results, RunJointStage(std::move(parties), *staff_.dealer,
                                                            staff_.options, context_));
  relayed_bytes_ += results.relayed_bytes;
  for (int i = 0; i < std::ssize(slices_); ++i) {
    --loads_[slices_[i].member];
    TRIB_RETURN_IF_ERROR(consume(i, slices_[i], std::move(results.of_parties[i])));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<SubroundResult>> Subrounds::AwaitHead() {
  Progress& slice = slices_[head_];
  const size_t ahead = CountPrefetched(entry_.stages()[stage_].partial.type().member());
  absl::Time since = absl::Now();
  absl::Duration reminder =
      std::min(kFirstReminder, staff_.options.round_timeout.value_or(kFirstReminder));
  while (!slice.is_dropped) {
    if (context_.cancelled) return absl::CancelledError("the job was cancelled");
    TRIB_RETURN_IF_ERROR(StartWhatFits());
    for (size_t i = head_; i < std::min(slices_.size(), head_ + 1 + ahead); ++i) {
      if (slices_[i].running) slices_[i].running->Prefetch();
    }
    std::optional<absl::StatusOr<SubroundResult>> taken = slice.running->Take(kTick);
    const absl::Duration waited = absl::Now() - since;
    if (!taken && IsLate(slice, since) && CanReplace(slice))
      taken = absl::UnavailableError("worker " + slice.member->name + " is past --round-timeout");
    if (!taken) {
      if (slice.member->name.empty() || waited < reminder) continue;
      if (IsLate(slice, since) && waited > staff_.options.wait.value_or(kLongWait))
        return Failed("gave up after ", absl::FormatDuration(reminder), " of waiting for ",
                      Laggards());
      staff_.notice(absl::StrCat("still waiting for ", Laggards(), " after ",
                                 absl::FormatDuration(reminder)));
      reminder = std::min(2 * reminder, reminder + absl::Hours(1));
      continue;
    }
    slice.running = nullptr;
    --loads_[slice.member];
    since = absl::Now();
    if (absl::IsUnavailable(taken->status())) {
      TRIB_RETURN_IF_ERROR(Replace(slice, taken->status()));
    } else if (slice.is_at_site && taken->status().code() == kRefused) {
      TRIB_RETURN_IF_ERROR(DropSite(slice.member, taken->status()));
    } else if (!taken->ok() || slice.stage == stage_) {
      return *std::move(taken);
    } else {
      slice.stage = FirstNeededStage(slice.stage + 1);
      TRIB_RETURN_IF_ERROR(Start(slice));
    }
  }
  return std::nullopt;
}

absl::StatusOr<SubroundRequest> Subrounds::RequestFor(const Progress& slice) {
  TRIB_ASSIGN_OR_RETURN(SubroundRequest request, make_request_(slice.stage, slice));
  request.slice = static_cast<int>(&slice - slices_.data());
  request.is_at_site = slice.is_at_site;
  ++loads_[slice.member];
  return request;
}

absl::Status Subrounds::Start(Progress& slice) {
  TRIB_ASSIGN_OR_RETURN(SubroundRequest request, RequestFor(slice));
  slice.running = slice.member->executor->Start(std::move(request));
  return absl::OkStatus();
}

// The head always fits.
absl::Status Subrounds::StartWhatFits() {
  for (; unstarted_ < slices_.size(); ++unstarted_) {
    Progress& slice = slices_[unstarted_];
    if (slice.is_at_site || slice.running) continue;
    const FleetMember* const member = slice.member != nullptr ? slice.member : LeastBusy();
    if (unstarted_ > head_ &&
        (member == nullptr || loads_[member] >= kWindow * member->executor->threads())) {
      break;
    }
    if (member == nullptr) return absl::UnavailableError("no worker of the pool is left");
    if (std::exchange(slice.member, member) == nullptr) slice.stage = FirstNeededStage(0);
    TRIB_RETURN_IF_ERROR(Start(slice));
  }
  return absl::OkStatus();
}

// Null if the pool is empty.
const FleetMember* Subrounds::LeastBusy() {
  if (absl::Now() - pool_time_ > kPoolRefresh) {
    pool_time_ = absl::Now();
    pool_ = staff_.pool();
    std::erase_if(pool_, [this](const FleetMember* member) { return failed_.contains(member); });
  }
  const auto busyness = [this](const FleetMember* member) {
    return static_cast<double>(loads_[member]) / member->executor->threads();
  };
  return pool_.empty() ? nullptr : *std::ranges::min_element(pool_, {}, busyness);
}

int Subrounds::FirstNeededStage(int from) const {
  while (from < stage_ && entry_.traffic(from).kept.empty()) ++from;
  return from;
}

// A site has the time-out for all of its slices, and a pool's worker for each. A result that is on
// its way is late only if nothing arrives.
bool Subrounds::IsLate(const Progress& slice, absl::Time since) const {
  const absl::Duration limit = staff_.options.round_timeout.value_or(absl::InfiniteDuration());
  if (slice.running->IsComputed())
    return std::min(absl::Now() - since, slice.member->executor->silence()) > limit;
  return absl::Now() - (slice.is_at_site ? stage_start_ : since) > limit;
}

bool Subrounds::CanReplace(const Progress& slice) {
  if (slice.is_at_site) return HasQuorumWithout(slice.member, true);
  LeastBusy();
  return std::ranges::any_of(pool_,
                             [&](const FleetMember* other) { return other != slice.member; });
}

bool Subrounds::HasQuorumWithout(const FleetMember* site, bool only_computed) const {
  int64_t clients = 0;
  std::map<const FleetMember*, bool> is_whole;
  for (size_t i = 0; i < slices_.size(); ++i) {
    const Progress& slice = slices_[i];
    if (slice.is_dropped || slice.member == site) continue;
    const bool counts = i < head_ || !only_computed || slice.running->IsComputed();
    if (counts) clients += std::ssize(slice.clients);
    is_whole.try_emplace(slice.member, true).first->second &= counts;
  }
  return Headcount{clients, std::ranges::count(is_whole | std::views::values, true)}.Meets(
      staff_.quorum);
}

absl::Status Subrounds::Replace(Progress& slice, const absl::Status& cause) {
  const FleetMember* const member = slice.member;
  member->executor->End(context_.invocation.id);
  member->executor->MarkSuspect();
  if (has_joint_stage_) return cause;
  if (slice.is_at_site) return DropSite(member, cause);
  if (has_masked_stage_) return cause;
  failed_.insert(member);
  pool_time_ = absl::InfinitePast();
  for (Progress& other : slices_) {
    if (other.member != member) continue;
    other.member = nullptr;
    other.running = nullptr;
  }
  unstarted_ = head_;
  if (++slice.tries == kTries)
    return Failed(cause.message(), ", and gave up after ", kTries, " attempts at one subround");
  if (LeastBusy() == nullptr) return cause;
  staff_.notice(absl::StrCat(cause.message(), "; moving its subrounds to other workers"));
  return absl::OkStatus();
}

absl::Status Subrounds::DropSite(const FleetMember* site, const absl::Status& cause) {
  if (!HasQuorumWithout(site, false)) return cause;
  staff_.dropped.insert(site->name);
  // A site counts whole or not at all, and in every stage alike.
  const bool has_contributed = stage_ > 0 || (head_ > 0 && slices_[head_ - 1].member == site);
  if (has_contributed) return absl::UnavailableError(cause.message());
  for (Progress& slice : std::span(slices_).subspan(head_)) {
    if (slice.member != site) continue;
    slice.is_dropped = true;
    slice.running = nullptr;
  }
  staff_.notice(absl::StrCat(cause.message(), "; going on without site ", site->name));
  return absl::OkStatus();
}

std::string Subrounds::Laggards() const {
  std::set<std::string> names = {slices_[head_].member->name};
  for (const Progress& slice : slices_) {
    if (slice.running && !slice.running->IsComputed()) names.insert(slice.member->name);
  }
  return (slices_[head_].is_at_site ? "site " : "worker ") + absl::StrJoin(names, ", ");
}

}  // namespace tributary

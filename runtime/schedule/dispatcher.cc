#include "runtime/schedule/dispatcher.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "runtime/schedule/cohort.h"

namespace tributary {
namespace {

// How many unconsumed requests a worker of a pool may have, for each of its threads.
constexpr int kWindow = 3;
// A subround that brings down each worker that it reaches should not reach them all.
constexpr int kTries = 3;
// A wait for one reply is cut into pieces this long, between which deadlines are checked.
constexpr absl::Duration kTick = absl::Milliseconds(20);
constexpr absl::Duration kPoolRefresh = absl::Milliseconds(500);
constexpr absl::Duration kFirstReminder = absl::Seconds(60);

absl::Status Cancelled() { return absl::CancelledError("the job was cancelled"); }
absl::Status PoolIsEmpty() { return absl::UnavailableError("no worker of the pool is left"); }

// An executor in this process has no name. It cannot be lost, so it is waited for without a word.
bool IsInProcess(const FleetMember& worker) { return worker.name.empty(); }

// Workers that depend on each other all wait for one that hangs, so only a ping tells which that
// is. This pings them all, unless one has yet to answer the last ping.
absl::Status PingAll(std::span<const Dispatcher::Sent> requests, absl::Duration timeout) {
  for (const auto& [worker, future] : requests) {
    if (worker->executor->HasAnswered()) continue;
    if (worker->executor->silence() < timeout) return absl::OkStatus();
    return absl::UnavailableError(
        absl::StrCat("worker ", worker->name, " is silent past ", Option("round_timeout")));
  }
  for (const auto& [worker, future] : requests) worker->executor->MarkSuspect();
  return absl::OkStatus();
}

}  // namespace

Dispatcher::Dispatcher(const CallWorkers& workers, CallPlan plan, int64_t invocation,
                       const std::atomic<bool>& cancelled)
    : workers_(workers),
      plan_(std::move(plan)),
      invocation_(invocation),
      cancelled_(cancelled),
      is_at_sites_(!workers.cohort.empty() && workers.cohort[0].holder != nullptr) {
  const std::span cohort = workers.cohort;
  for (const auto [begin, end] : CutAtSites(SliceCohort(std::ssize(cohort), plan_.subrounds),
                                            [&](int64_t i) { return cohort[i].site; })) {
    slices_.push_back({{static_cast<int>(slices_.size()), cohort.subspan(begin, end - begin),
                        is_at_sites_ ? cohort[begin].holder : nullptr}});
  }
}

Dispatcher::~Dispatcher() {
  for (const auto& [worker, load] : loads_) worker->executor->End(invocation_);
}

void Dispatcher::BeginStage(int stage) {
  stage_ = stage;
  head_ = 0;
}

absl::StatusOr<std::vector<Slice>> Dispatcher::PlaceAll() {
  std::vector<Slice> placed;
  for (Progress& slice : slices_) {
    if (slice.is_dropped) continue;
    if (slice.worker == nullptr) slice.worker = LeastBusy();
    if (slice.worker == nullptr) return PoolIsEmpty();
    ++loads_[slice.worker];
    placed.push_back({slice.index, slice.clients, slice.worker});
  }
  // The loads only served to spread the slices, since nothing has been started.
  for (const Slice& slice : placed) loads_[slice.worker] = 0;
  return placed;
}

std::set<const FleetMember*> Dispatcher::RemainingWorkers() const {
  std::set<const FleetMember*> workers;
  for (const Progress& slice : slices_) {
    if (!slice.is_dropped) workers.insert(slice.worker);
  }
  return workers;
}

// Returns null if the pool is empty.
const FleetMember* Dispatcher::LeastBusy() {
  if (const absl::Time now = Now(); now - pool_time_ > kPoolRefresh) {
    pool_time_ = now;
    pool_ = workers_.pool();
    std::erase_if(pool_, [this](const FleetMember* worker) { return failed_.contains(worker); });
  }
  const auto busyness = [this](const FleetMember* worker) {
    return static_cast<double>(loads_[worker]) / worker->executor->threads();
  };
  return pool_.empty() ? nullptr : *std::ranges::min_element(pool_, {}, busyness);
}

absl::Status Dispatcher::Start(Progress& slice, StartAny start) {
  TRIB_ASSIGN_OR_RETURN(slice.running, start(slice.stage, slice));
  ++loads_[slice.worker];
  return absl::OkStatus();
}

// Starts slices in a pool until a worker's window is full. The head is started even then.
absl::Status Dispatcher::StartWhatFits(StartAny start) {
  for (; !is_at_sites_ && unstarted_ < slices_.size(); ++unstarted_) {
    Progress& slice = slices_[unstarted_];
    if (slice.running) continue;
    const FleetMember* const worker = slice.worker != nullptr ? slice.worker : LeastBusy();
    if (unstarted_ > head_ &&
        (worker == nullptr || loads_[worker] >= kWindow * worker->executor->threads())) {
      break;
    }
    if (worker == nullptr) return PoolIsEmpty();
    if (std::exchange(slice.worker, worker) == nullptr) slice.stage = FirstNeededStage(0);
    TRIB_RETURN_IF_ERROR(Start(slice, start));
  }
  return absl::OkStatus();
}

absl::Status Dispatcher::RunAnyInOrder(StartAny start, ConsumeAny consume, size_t prefetched) {
  stage_start_ = Now();
  unstarted_ = 0;
  for (Progress& slice : slices_) {
    slice.stage = stage_;
    // Sites have no one to share their work with, so they get all of it at once.
    if (is_at_sites_ && !slice.is_dropped) TRIB_RETURN_IF_ERROR(Start(slice, start));
  }
  for (head_ = 0; head_ < slices_.size(); ++head_) {
    TRIB_ASSIGN_OR_RETURN(const std::unique_ptr<AnyFuture> done, AwaitHead(start, prefetched));
    if (done) TRIB_RETURN_IF_ERROR(consume(slices_[head_], *done));
  }
  return absl::OkStatus();
}

// Returns the future that has the head's reply, or null if the head has dropped out.
absl::StatusOr<std::unique_ptr<AnyFuture>> Dispatcher::AwaitHead(StartAny start,
                                                                 size_t prefetched) {
  Progress& slice = slices_[head_];
  const JobOptions& options = workers_.options;
  absl::Time since = Now();
  absl::Duration reminder =
      std::min(kFirstReminder, options.round_timeout.value_or(kFirstReminder));
  while (!slice.is_dropped) {
    if (cancelled_) return Cancelled();
    TRIB_RETURN_IF_ERROR(StartWhatFits(start));
    for (size_t i = head_; i < std::min(slices_.size(), head_ + 1 + prefetched); ++i) {
      if (slices_[i].running) slices_[i].running->Prefetch();
    }
    std::optional<absl::Status> status = slice.running->Await(kTick);
    const absl::Duration waited = Now() - since;
    if (!status && IsLate(slice, since) && CanReplace(slice)) {
      status = absl::UnavailableError(
          absl::StrCat("worker ", slice.worker->name, " is past ", Option("round_timeout")));
    }
    if (!status) {
      if (IsInProcess(*slice.worker) || waited < reminder) continue;
      const std::string time = absl::FormatDuration(reminder);
      if (IsLate(slice, since) && waited > options.wait.value_or(kLongWait))
        return Failed("gave up after ", time, " of waiting for ", Laggards());
      workers_.notice(absl::StrCat("still waiting for ", Laggards(), " after ", time));
      reminder = std::min(2 * reminder, reminder + absl::Hours(1));
      continue;
    }
    --loads_[slice.worker];
    if (status->ok() && slice.stage == stage_) return std::move(slice.running);
    slice.running = nullptr;
    since = Now();
    if (absl::IsUnavailable(*status)) {
      TRIB_RETURN_IF_ERROR(Replace(slice, *status));
    } else if (status->code() == kRefused) {
      TRIB_RETURN_IF_ERROR(DropSite(*slice.worker, *status));
    } else {
      TRIB_RETURN_IF_ERROR(*status);
      slice.stage = FirstNeededStage(slice.stage + 1);
      TRIB_RETURN_IF_ERROR(Start(slice, start));
    }
  }
  return nullptr;
}

// A site has the time-out for all of its slices together, and a pool's worker has it for each. A
// reply that is on its way is late only if nothing arrives from its worker.
bool Dispatcher::IsLate(const Progress& slice, absl::Time since) const {
  const absl::Duration limit = workers_.options.round_timeout.value_or(absl::InfiniteDuration());
  if (slice.running->IsComputed())
    return std::min(Now() - since, slice.worker->executor->silence()) > limit;
  return Now() - (is_at_sites_ ? stage_start_ : since) > limit;
}

std::string Dispatcher::Laggards() const {
  std::set<std::string> names = {slices_[head_].worker->name};
  for (const Progress& slice : slices_) {
    if (slice.running && !slice.running->IsComputed()) names.insert(slice.worker->name);
  }
  return (is_at_sites_ ? "site " : "worker ") + absl::StrJoin(names, ", ");
}

absl::Status Dispatcher::AwaitOne(const Sent& sent, absl::Time asked,
                                  std::string_view subject) const {
  const JobOptions& options = workers_.options;
  const absl::Duration limit = options.round_timeout.value_or(options.wait.value_or(kLongWait));
  const std::string& name = sent.worker->name;
  for (absl::Duration reminder = kFirstReminder; !cancelled_;) {
    if (const std::optional<absl::Status> status = sent.future->Await(kTick)) return *status;
    if (IsInProcess(*sent.worker)) continue;
    const absl::Duration waited = Now() - asked;
    if (waited > limit) {
      return absl::UnavailableError(absl::StrCat("worker ", name, " has not answered ", subject,
                                                 " in ", absl::FormatDuration(limit)));
    }
    if (waited < reminder) continue;
    workers_.notice(
        absl::StrCat("still waiting for worker ", name, " after ", absl::FormatDuration(reminder)));
    reminder *= 2;
  }
  return Cancelled();
}

absl::Status Dispatcher::AwaitAll(std::span<const Sent> requests, const Sent& helper) const {
  std::vector<Sent> all(requests.begin(), requests.end());
  all.push_back(helper);
  std::vector<bool> has_replied(all.size());
  const absl::Duration timeout = workers_.options.round_timeout.value_or(absl::InfiniteDuration());
  absl::Time next_ping = Now() + timeout / 2;
  for (size_t head = 0; head < requests.size(); head += has_replied[head]) {
    if (cancelled_) return Cancelled();
    for (size_t i = 0; i < all.size(); ++i) {
      if (has_replied[i]) continue;
      const std::optional<absl::Status> status =
          all[i].future->Await(i == head ? kTick : absl::ZeroDuration());
      if (!status) continue;
      if (absl::IsUnavailable(*status)) all[i].worker->executor->MarkSuspect();
      TRIB_RETURN_IF_ERROR(*status);
      has_replied[i] = true;
    }
    if (Now() < next_ping) continue;
    next_ping = Now() + timeout / 2;
    TRIB_RETURN_IF_ERROR(PingAll(all, timeout));
  }
  return absl::OkStatus();
}

void Dispatcher::Dismiss(const FleetMember& worker, const absl::Status& cause) const {
  worker.executor->End(invocation_);
  if (absl::IsUnavailable(cause)) worker.executor->MarkSuspect();
}

// A late site is given up only once the quorum is certain without it.
bool Dispatcher::CanReplace(const Progress& slice) {
  if (is_at_sites_) return HasQuorumWithout(*slice.worker, true);
  LeastBusy();  // This refreshes the pool.
  return std::ranges::any_of(pool_,
                             [&](const FleetMember* other) { return other != slice.worker; });
}

absl::Status Dispatcher::Replace(Progress& slice, const absl::Status& cause) {
  const FleetMember* const worker = slice.worker;
  Dismiss(*worker, cause);
  if (is_at_sites_) return DropSite(*worker, cause);
  if (!plan_.moves_slices) return cause;
  failed_.insert(worker);
  pool_time_ = absl::InfinitePast();
  for (Progress& other : slices_) {
    if (other.worker != worker) continue;
    other.worker = nullptr;
    other.running = nullptr;
  }
  unstarted_ = head_;
  if (++slice.tries == kTries)
    return Failed(cause.message(), ", and gave up after ", kTries, " attempts at one subround");
  if (LeastBusy() == nullptr) return cause;
  workers_.notice(absl::StrCat(cause.message(), "; moving its subrounds to other workers"));
  return absl::OkStatus();
}

// Returns the first stage at or after `from` that a slice must run on a worker that is new to it.
int Dispatcher::FirstNeededStage(int from) const {
  while (from < stage_ && !plan_.keeps_values[from]) ++from;
  return from;
}

absl::Status Dispatcher::DropSite(const FleetMember& site, const absl::Status& cause) {
  if (!is_at_sites_ || !plan_.drops_sites || !HasQuorumWithout(site, false)) return cause;
  workers_.dropped.insert(site.name);
  // A site counts whole or not at all, and in every stage alike.
  const bool has_contributed = stage_ > 0 || (head_ > 0 && slices_[head_ - 1].worker == &site);
  if (has_contributed) return absl::UnavailableError(cause.message());
  for (Progress& slice : std::span(slices_).subspan(head_)) {
    if (slice.worker != &site) continue;
    slice.is_dropped = true;
    slice.running = nullptr;
  }
  workers_.notice(absl::StrCat(cause.message(), "; going on without site ", site.name));
  return absl::OkStatus();
}

// With `only_computed`, slices whose reply does not exist yet do not count.
bool Dispatcher::HasQuorumWithout(const FleetMember& site, bool only_computed) const {
  int64_t clients = 0;
  std::map<const FleetMember*, bool> is_whole;
  for (size_t i = 0; i < slices_.size(); ++i) {
    const Progress& slice = slices_[i];
    if (slice.is_dropped || slice.worker == &site) continue;
    const bool counts = i < head_ || !only_computed || slice.running->IsComputed();
    if (counts) clients += std::ssize(slice.clients);
    is_whole.try_emplace(slice.worker, true).first->second &= counts;
  }
  return Headcount{clients, std::ranges::count(is_whole | std::views::values, true)}.Meets(
      workers_.quorum);
}

}  // namespace tributary

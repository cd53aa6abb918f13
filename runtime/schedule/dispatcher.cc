#include "runtime/schedule/dispatcher.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <ranges>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "runtime/schedule/cohort.h"
#include "runtime/schedule/reminders.h"

namespace tributary {
namespace {

// How many unconsumed requests a worker of a pool may have, for each of its threads.
constexpr int kWindow = 3;
// A subround that brings down each worker that it reaches should not reach them all.
constexpr int kTries = 3;
// A wait for one reply is cut into pieces this long, between which deadlines are checked.
constexpr absl::Duration kTick = absl::Milliseconds(20);
// They are this long while a worker might run out of work.
constexpr absl::Duration kBalanceTick = absl::Milliseconds(2);
// A worker that has declined to give up slices is asked again after this time.
constexpr absl::Duration kShortenAgain = absl::Milliseconds(100);
constexpr absl::Duration kPoolRefresh = absl::Milliseconds(500);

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
  if (!is_at_sites_ || !plan_.drops_sites || slices_.size() < cohort.size()) return;
  const Headcount whole = Headcount::Of(cohort);
  closes_gaps_ =
      whole.sites > 1 && Headcount{whole.clients - 1, whole.sites - 1}.Meets(workers.quorum);
}

Dispatcher::~Dispatcher() {
  for (const auto& [worker, load] : loads_) worker->executor->End(invocation_);
}

void Dispatcher::BeginStage(int stage) {
  stage_ = stage;
  head_ = 0;
}

Slice Dispatcher::RangeOf(int first, int count) const {
  const std::span last = slices_[first + count - 1].clients;
  return {first,
          {slices_[first].clients.data(), last.data() + last.size()},
          slices_[first].worker,
          count};
}

Dispatcher::Remotes Dispatcher::Survey() {
  Remotes remotes;
  const FleetMember* last = nullptr;
  const auto add = [&](const FleetMember* worker) {
    if (std::exchange(last, worker) == worker || IsInProcess(*worker)) return;
    ++remotes.count;
    remotes.round_trip = std::max(remotes.round_trip, worker->executor->round_trip());
    remotes.spare_bytes = std::min(remotes.spare_bytes, worker->executor->spare_bytes());
  };
  if (is_at_sites_) {
    std::ranges::for_each(slices_, add, &Slice::worker);
  } else {
    RefreshPool();
    std::ranges::for_each(pool_, add);
  }
  return remotes;
}

absl::StatusOr<std::vector<Slice>> Dispatcher::PlaceAll() {
  TRIB_RETURN_IF_ERROR(Divide());
  std::vector<Slice> placed;
  for (const Progress& slice : slices_) {
    if (slice.is_dropped) continue;
    loads_.try_emplace(slice.worker);
    placed.push_back(RangeOf(slice.index));
  }
  return placed;
}

std::set<const FleetMember*> Dispatcher::RemainingWorkers() const {
  std::set<const FleetMember*> workers;
  for (const Progress& slice : slices_) {
    if (!slice.is_dropped) workers.insert(slice.worker);
  }
  return workers;
}

void Dispatcher::RefreshPool() {
  const absl::Time now = Now();
  if (now - pool_time_ <= kPoolRefresh) return;
  pool_time_ = now;
  pool_ = workers_.pool();
  std::erase_if(pool_, [this](const FleetMember* worker) { return failed_.contains(worker); });
}

// Returns null if the pool is empty.
const FleetMember* Dispatcher::LeastBusy() {
  RefreshPool();
  const auto busyness = [this](const FleetMember* worker) {
    return static_cast<double>(loads_[worker]) / worker->executor->threads();
  };
  return pool_.empty() ? nullptr : *std::ranges::min_element(pool_, {}, busyness);
}

// Gives each worker of the pool neighbouring slices, of those that have no worker.
absl::Status Dispatcher::Divide() {
  for (size_t first = 0; first < slices_.size();) {
    std::vector<int64_t> clients;
    for (size_t i = first; i < slices_.size() && slices_[i].worker == nullptr; ++i)
      clients.push_back(std::ssize(slices_[i].clients));
    if (clients.empty()) {
      ++first;
      continue;
    }
    RefreshPool();
    if (pool_.empty()) return PoolIsEmpty();
    std::vector<int> threads;
    threads.reserve(pool_.size());
    for (const FleetMember* const worker : pool_) threads.push_back(worker->executor->threads());
    auto worker = pool_.begin();
    for (const int count : DivideSlices(static_cast<int>(first), clients, threads)) {
      for (Progress& slice : std::span(slices_).subspan(first, count)) {
        slice.worker = *worker;
        slice.stage = FirstNeededStage(0);
      }
      first += count;
      ++worker;
    }
  }
  return absl::OkStatus();
}

void Dispatcher::Join() {
  for (size_t first = 0; first < slices_.size(); first = After(first)) {
    Progress& slice = slices_[first];
    while (After(first) < slices_.size() && slices_[After(first)].worker == slice.worker &&
           slices_[After(first)].stage == slice.stage) {
      ++slice.count;
    }
  }
}

absl::Status Dispatcher::Start(Progress& slice, StartAny start) {
  // An earlier stage may have a merge that a worker cannot run, so it is repeated slice by slice.
  if (slice.stage < stage_) {
    for (Progress& each : std::span(slices_).subspan(slice.index, slice.count)) {
      each.count = 1;
      each.stage = slice.stage;
    }
  }
  TRIB_ASSIGN_OR_RETURN(slice.running, start(slice.stage, RangeOf(slice.index, slice.count)));
  slice.seen = {};
  ++loads_[slice.worker];
  return absl::OkStatus();
}

// Starts slices in a pool until a worker's window is full. The head is started even then.
absl::Status Dispatcher::StartWhatFits(StartAny start) {
  for (; !is_at_sites_ && unstarted_ < slices_.size(); unstarted_ = After(unstarted_)) {
    Progress& slice = slices_[unstarted_];
    if (slice.running) continue;
    const FleetMember* const worker = slice.worker != nullptr ? slice.worker : LeastBusy();
    if (unstarted_ > head_ &&
        (worker == nullptr || loads_[worker] >= kWindow * worker->executor->threads())) {
      break;
    }
    if (worker == nullptr) return PoolIsEmpty();
    if (slice.worker == nullptr) slice.stage = FirstNeededStage(0);
    for (Progress& each : std::span(slices_).subspan(slice.index, slice.count))
      each.worker = worker;
    TRIB_RETURN_IF_ERROR(Start(slice, start));
  }
  return absl::OkStatus();
}

// A slice that would have to repeat an earlier stage is not worth moving.
bool Dispatcher::CanRebalance() const {
  return pace_.joins_slices && !is_at_sites_ && plan_.moves_slices && FirstNeededStage(0) == stage_;
}

std::vector<const FleetMember*> Dispatcher::IdleWorkers() const {
  absl::flat_hash_set<const FleetMember*> busy;
  for (size_t i = head_; i < slices_.size(); i = After(i)) {
    const Progress& slice = slices_[i];
    if (!slice.running || !slice.running->IsComputed()) busy.insert(slice.worker);
  }
  std::vector<const FleetMember*> idle;
  std::ranges::copy_if(pool_, std::back_inserter(idle),
                       [&busy](const FleetMember* worker) { return !busy.contains(worker); });
  return idle;
}

// For each worker that has nothing to do, asks one that has the most left to give up some of it.
absl::Status Dispatcher::Rebalance(StartAny start) {
  RefreshPool();
  std::vector<Progress*> longest;
  for (size_t i = head_; i < slices_.size(); i = After(i)) {
    Progress& slice = slices_[i];
    if (!slice.running || slice.count == 1) continue;
    TRIB_RETURN_IF_ERROR(Split(slice, start));
    if (slice.count > 1 && !slice.running->IsComputed()) longest.push_back(&slice);
  }
  if (longest.empty()) return absl::OkStatus();
  std::ranges::stable_sort(longest, std::greater(), [](const Progress* slice) {
    return slice->count - slice->running->progress().finished;
  });
  for (Progress* const slice : longest | std::views::take(IdleWorkers().size())) {
    if (Now() - slice->asked_to_shorten < kShortenAgain) continue;
    slice->asked_to_shorten = Now();
    slice->running->AskToShorten();
  }
  return absl::OkStatus();
}

// Makes a request of their own of the slices that the worker of `slice` has given up.
absl::Status Dispatcher::Split(Progress& slice, StartAny start) {
  const int given_up = slice.running->progress().given_up;
  const int count = given_up - std::exchange(slice.seen.given_up, given_up);
  if (count == 0) return absl::OkStatus();
  const std::vector<const FleetMember*> idle = IdleWorkers();
  const FleetMember* const worker = idle.empty() ? slice.worker : idle[0];
  slice.count -= count;
  slice.asked_to_shorten = absl::InfinitePast();
  const std::span rest = std::span(slices_).subspan(After(slice.index), count);
  for (Progress& each : rest) each.worker = worker;
  rest[0].count = count;
  rest[0].stage = stage_;
  return Start(rest[0], start);
}

absl::Status Dispatcher::RunAnyInOrder(StartAny start, ConsumeAny consume, const Pace& pace) {
  pace_ = pace;
  stage_start_ = Now();
  head_ = unstarted_ = 0;
  for (Progress& slice : slices_) {
    slice.stage = stage_;
    slice.count = 1;
    slice.asked_to_shorten = absl::InfinitePast();
  }
  if (pace.joins_slices) {
    TRIB_RETURN_IF_ERROR(Divide());
    Join();
  }
  // Sites have no one to share their work with, so they get all of it at once.
  for (size_t i = 0; is_at_sites_ && i < slices_.size(); i = After(i)) {
    if (!slices_[i].is_dropped) TRIB_RETURN_IF_ERROR(Start(slices_[i], start));
  }
  for (; head_ < slices_.size(); head_ = After(head_)) {
    TRIB_ASSIGN_OR_RETURN(const std::unique_ptr<AnyFuture> done, AwaitHead(start));
    const Progress& slice = slices_[head_];
    if (done) TRIB_RETURN_IF_ERROR(consume(RangeOf(slice.index, slice.count), *done));
  }
  return absl::OkStatus();
}

void Dispatcher::Prefetch() {
  size_t left = 1 + pace_.prefetched;
  for (size_t i = head_; i < slices_.size() && left > 0; i = After(i), --left) {
    if (slices_[i].running) slices_[i].running->Prefetch();
  }
}

// Returns the future that has the head's reply, or null if the head has dropped out.
absl::StatusOr<std::unique_ptr<AnyFuture>> Dispatcher::AwaitHead(StartAny start) {
  Progress& slice = slices_[head_];
  const JobOptions& options = workers_.options;
  absl::Time since = Now();
  Reminders reminders(options.round_timeout);
  const bool rebalances = CanRebalance();
  while (!slice.is_dropped) {
    if (cancelled_) return Cancelled();
    TRIB_RETURN_IF_ERROR(StartWhatFits(start));
    Prefetch();
    // A long round does not notice a longer wait for other work.
    const absl::Duration tick =
        rebalances ? std::clamp((Now() - stage_start_) / 50, kBalanceTick, kTick) : kTick;
    std::optional<absl::Status> status = slice.running->Await(tick);
    if (rebalances) TRIB_RETURN_IF_ERROR(status ? Split(slice, start) : Rebalance(start));
    const int finished = slice.running->progress().finished;
    if (std::exchange(slice.seen.finished, finished) < finished && !is_at_sites_) since = Now();
    const absl::Duration waited = Now() - since;
    if (!status && IsLate(slice, since) && CanReplace(slice)) {
      status = absl::UnavailableError(
          absl::StrCat("worker ", slice.worker->name, " is past ", Option("round_timeout")));
    }
    if (!status) {
      if (IsInProcess(*slice.worker) || waited < reminders.next()) continue;
      const std::string time = absl::FormatDuration(reminders.next());
      if (IsLate(slice, since) && waited > options.wait.value_or(kLongWait))
        return Failed("gave up after ", time, " of waiting for ", Laggards());
      reminders.Give(workers_.notice, Laggards());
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
  for (Reminders reminders; !cancelled_;) {
    if (const std::optional<absl::Status> status = sent.future->Await(kTick)) return *status;
    if (IsInProcess(*sent.worker)) continue;
    absl::Duration waited = Now() - asked;
    if (sent.future->IsComputed()) waited = std::min(waited, sent.worker->executor->stall());
    if (waited > limit) {
      return absl::UnavailableError(absl::StrCat("worker ", name, " has not answered ", subject,
                                                 " in ", absl::FormatDuration(limit)));
    }
    if (waited >= reminders.next()) reminders.Give(workers_.notice, "worker " + name);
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
  RefreshPool();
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
  for (size_t i = 0; i < slices_.size(); i = After(i)) {
    const Progress& slice = slices_[i];
    if (slice.is_dropped || slice.worker == &site) continue;
    const bool counts = i < head_ || !only_computed || slice.running->IsComputed();
    if (counts) clients += std::ssize(RangeOf(slice.index, slice.count).clients);
    is_whole.try_emplace(slice.worker, true).first->second &= counts;
  }
  return Headcount{clients, std::ranges::count(is_whole | std::views::values, true)}.Meets(
      workers_.quorum);
}

}  // namespace tributary

#include "runtime/attendance.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"

namespace tributary {
namespace {

constexpr absl::Duration kPoll = absl::Milliseconds(5);
// A worker gets this long to verify a program and read its data, even under a shorter --wait.
constexpr absl::Duration kLeastAnswerWait = absl::Seconds(10);
// Longer than a worker's longest pause between attempts to dial, so every worker that was already
// running has arrived by then.
constexpr absl::Duration kSettle = absl::Seconds(2);
// Workers that are there but lack a dataset suggest a wrong name, which is not worth a long wait.
constexpr absl::Duration kUnknownDatasetWait = absl::Seconds(15);

}  // namespace

// Why `member` cannot take part, beside those of `pool` that are admitted already.
absl::Status Attendance::Admit(const Member& member, const Members& pool) const {
  TRIB_RETURN_IF_ERROR(member.holdings.status());
  if (member.is_site) {
    if (!has_started_ || !has_lists_ || member.holdings->empty() ||
        known_sites_.contains(member.name))
      return absl::OkStatus();
    return Refused("--arg has no values for its clients");
  }
  if (member.holdings->size() != setup_.datasets.size()) return absl::OkStatus();
  if (has_started_ && pool_holdings_ && *member.holdings != *pool_holdings_) {
    return Refused("its data is not what the job started on");
  }
  if (!pool.empty() && *member.holdings != *pool[0]->holdings) {
    return Refused("pool workers ", pool[0]->name, " and ", member.name,
                   " do not hold the same data");
  }
  return absl::OkStatus();
}

// Sorts the members that can take part into sites and a pool.
absl::Status Attendance::Sort(const Members& present, Members& sites, Members& pool) {
  Members spare;
  for (const auto& member : present) {
    if (const absl::Status fault = Admit(*member, pool); !fault.ok()) {
      if (!has_started_) return fault;
      events_.notice(absl::StrCat("leaving out worker ", member->name, ": ", fault.message()));
    } else if (member->is_site) {
      (member->holdings->empty() ? spare : sites).push_back(member);
    } else if (member->holdings->size() == setup_.datasets.size()) {
      pool.push_back(member);
    }
  }
  if (!sites.empty() && !pool.empty()) {
    if (!has_started_)
      return Refused("both site ", sites[0]->name, " and pool worker ", pool[0]->name,
                     " hold this job's data");
    (known_sites_.empty() ? sites : pool).clear();
  }
  // A job that brings all its values can run anywhere.
  if (setup_.datasets.empty() && pool.empty()) pool = spare;
  return absl::OkStatus();
}

std::optional<Attendance::Shortfall> Attendance::MissingDataset(const Members& holders,
                                                                bool anyone_is_there) const {
  for (const int dataset : setup_.datasets) {
    const auto holds = [dataset](const auto& member) {
      return member->holdings.ok() && member->holdings->contains(dataset);
    };
    if (std::ranges::any_of(holders, holds)) continue;
    return Shortfall{
        "a worker that holds the dataset " + setup_.executable->datasets()[dataset].name,
        anyone_is_there && !has_started_};
  }
  return std::nullopt;
}

std::string Attendance::AbsentSites(const Members& sites) const {
  std::set<std::string> absent = known_sites_;
  for (const auto& site : sites) absent.erase(site->name);
  return absl::StrJoin(absent, ", ");
}

Attendance::Verdict Attendance::Review(const Members& present) {
  Members sites;
  Members pool;
  TRIB_RETURN_IF_ERROR(Sort(present, sites, pool));
  const std::optional<int64_t>& min_clients = spec_.options.min_clients;
  const std::string absent = AbsentSites(sites);
  if (!absent.empty() && (!min_clients || has_lists_ || sites.empty()))
    return Shortfall{"site " + absent};
  if (auto missing = MissingDataset(sites.empty() ? present : sites, !present.empty()))
    return missing;
  if (sites.empty() && pool.empty())
    return Shortfall{setup_.datasets.empty() ? "a worker" : "a worker that holds every dataset"};

  // With a list of values for the clients, a wrong count may only mean that a site is late.
  if (const absl::Status fits = roster_.Update(sites, pool); !fits.ok()) {
    if (sites.empty()) return fits;
    return Shortfall{absl::StrCat("more sites, since ", fits.message()), !has_started_};
  }
  const Program& program = setup_.executable->program();
  const int64_t clients =
      std::ssize(roster_.ClientsOf(program.is_process() ? Program::kStep : Program::kMain));
  const int64_t cohort = program.is_process() ? spec_.options.cohort.value_or(0) : 0;
  if (const int64_t needed = std::max(min_clients.value_or(0), cohort); clients < needed) {
    const char* const flag = needed == cohort ? "--cohort" : "--min-clients";
    if (sites.empty())
      return Refused(flag, " is ", needed, ", but the job has only ", Count(clients, "client"));
    return Shortfall{absl::StrCat(Count(needed, "client"), " (", flag, "), with ", clients,
                                  " so far", absent.empty() ? "" : " and without site ", absent)};
  }

  if (!absent.empty()) events_.notice("going on without site " + absent);
  if (!has_started_ && !pool.empty()) pool_holdings_ = *pool[0]->holdings;
  pool_.clear();
  for (const auto& member : pool.empty() ? sites : pool) pool_.push_back(member->executor.get());
  known_sites_.clear();
  for (const auto& site : sites) known_sites_.insert(site->name);
  return std::nullopt;
}

// With no quorum to go by, a job would otherwise start with whichever site dialled first.
bool Attendance::HasSettled() const {
  if (has_started_ || spec_.options.min_clients || known_sites_.empty()) return true;
  return std::ranges::all_of(
      present_, [](const auto& member) { return absl::Now() - member->since > kSettle; });
}

// A job starts with all the workers that are there, but a running one does not pause for a
// newcomer. Workers that this process started are never given up on, however large their data.
Members Attendance::AwaitAnswers(const std::atomic<bool>& cancelled, absl::Time start) {
  const absl::Duration limit =
      fleet_.can_grow() ? std::max(spec_.options.wait, kLeastAnswerWait) : absl::InfiniteDuration();
  for (bool is_announced = false;; absl::SleepFor(kPoll)) {
    Fleet::Presence presence = fleet_.Current(setup_);
    const absl::Duration waited = absl::Now() - start;
    if (presence.unanswered.empty() || has_started_ || cancelled)
      return std::move(presence.members);
    const std::string names = absl::StrJoin(presence.unanswered, ", ");
    if (waited > limit) {
      events_.notice("no answer from worker " + names);
      return std::move(presence.members);
    }
    if (waited > kSettle && !std::exchange(is_announced, true))
      events_.notice("waiting for worker " + names + " to read its data");
  }
}

absl::Status Attendance::Await(const std::atomic<bool>& cancelled) {
  const absl::Time start = absl::Now();
  std::optional<Shortfall> shortfall;
  for (bool is_reviewed = has_started_; !cancelled; absl::SleepFor(kPoll)) {
    Members present = AwaitAnswers(cancelled, start);
    if (cancelled) break;
    if (!std::exchange(is_reviewed, true) || present != present_) {
      present_ = std::move(present);
      if (!has_started_) known_sites_.clear();
      const std::string before = shortfall ? shortfall->what : "";
      TRIB_ASSIGN_OR_RETURN(shortfall, Review(present_));
      if (shortfall && shortfall->what != before && fleet_.can_grow())
        events_.notice("waiting for " + shortfall->what);
    }
    const absl::Duration waited = absl::Now() - start;
    if (!shortfall && (HasSettled() || waited > spec_.options.wait)) {
      if (!has_started_ && !known_sites_.empty())
        events_.notice("running on sites " + absl::StrJoin(known_sites_, ", "));
      has_started_ = true;
      return absl::OkStatus();
    }
    if (!shortfall) continue;
    if (!fleet_.can_grow()) return Failed("the job needs ", shortfall->what, ", and none is left");
    const bool is_unknown_name = shortfall->is_refusal && !spec_.options.min_clients;
    const absl::Duration limit =
        is_unknown_name ? std::min(spec_.options.wait, kUnknownDatasetWait) : spec_.options.wait;
    if (waited > limit) {
      return {shortfall->is_refusal ? kRefused : kFailed,
              absl::StrCat("gave up after ", absl::FormatDuration(limit), " of waiting for ",
                           shortfall->what)};
    }
  }
  return absl::CancelledError("the job was cancelled");
}

}  // namespace tributary

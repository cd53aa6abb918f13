#include "runtime/attendance.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "secure/sharing/secret.h"

namespace tributary {
namespace {

constexpr absl::Duration kPoll = absl::Milliseconds(5);
// A worker gets this long to verify a program and read its data, even under a shorter --wait.
constexpr absl::Duration kLeastAnswerWait = absl::Seconds(10);
// A running job pauses this long for a worker that has just come, or has just been doubted.
constexpr absl::Duration kCourtesy = absl::Milliseconds(250);
// Longer than a worker's pause between attempts to dial, unless it has been trying for long.
constexpr absl::Duration kSettle = absl::Seconds(2);
// Longer than that pause ever is.
constexpr absl::Duration kResumeWait = absl::Seconds(30);
// Workers that are there but lack a dataset suggest a wrong name, which is not worth a long wait.
constexpr absl::Duration kUnknownDatasetWait = absl::Seconds(15);

}  // namespace

void Attendance::Restore(Attendees attendees) {
  has_started_ = true;
  pool_data_ = std::move(attendees.pool_data);
  sites_ = std::move(attendees.sites);
  for (const auto& [site, was_present] : sites_) {
    if (was_present) awaited_sites_.insert(site);
  }
  roster_.Restore(std::move(attendees.places));
}

Attendees Attendance::attendees() const {
  return {pool_data_, sites_, sites_.empty() ? Places() : roster_.places()};
}

std::set<std::string> Attendance::AbsentSites() const {
  std::set<std::string> absent;
  for (const auto& [site, is_present] : sites_) {
    if (!is_present) absent.insert(site);
  }
  return absent;
}

int64_t Attendance::Quorum(int64_t cohort) const {
  if (is_closed_ || !spec_.options.min_clients) return cohort;
  return std::min(std::max<int64_t>(*spec_.options.min_clients, 1), cohort);
}

// Why `member` cannot take part, beside those of `pool` that are admitted already.
absl::Status Attendance::Admit(const FleetMember& member, const FleetMembers& pool) const {
  TRIB_RETURN_IF_ERROR(member.holdings.status());
  if (member.is_site) {
    if (!has_started_ || !is_closed_ || member.holdings->empty() || sites_.contains(member.name))
      return absl::OkStatus();
    return Refused(has_lists_ ? "--arg has no values for its clients"
                              : "the job has its parties already");
  }
  if (member.holdings->size() != setup_.datasets.size()) return absl::OkStatus();
  const std::string data = Fingerprint(*member.holdings);
  if (!pool_data_.empty() && data != pool_data_)
    return Refused(fleet_.can_grow()
                       ? "its data is not what the job started on"
                       : "cannot resume: the data is not what the run started with\nhelp: "
                         "its rows, partition and split must stay; --init starts a new run from "
                         "this one's state");
  if (!pool.empty() && data != Fingerprint(*pool[0]->holdings)) {
    return Refused("pool workers ", pool[0]->name, " and ", member.name,
                   " do not hold the same data");
  }
  return absl::OkStatus();
}

absl::StatusOr<Attendance::Sorted> Attendance::Sort(const FleetMembers& present) {
  Sorted sorted;
  auto& [sites, pool, dealers] = sorted;
  FleetMembers spare;
  refusal_ = absl::OkStatus();
  refusing_sites_.clear();
  for (const auto& member : present) {
    if (member->is_dealer) {
      dealers.push_back(member);
      continue;
    }
    const absl::Status fault = Admit(*member, pool);
    if (absl::IsNotFound(fault)) {
      if (setup_.datasets.empty()) refusal_.Update(Refused(fault.message()));
    } else if (!fault.ok()) {
      const bool is_dispensable = has_started_ || (member->is_site && spec_.options.min_clients);
      if (!is_dispensable || !fleet_.can_grow()) return fault;
      refusal_.Update(fault);
      if (member->is_site) refusing_sites_.insert(member->name);
      std::string notice = absl::StrCat("leaving out worker ", member->name, ": ", fault.message());
      notice.resize(std::min(notice.size(), notice.find("\nnote: on worker")));
      if (left_out_.insert(notice).second) events_.notice(notice);
    } else if (member->is_site) {
      (member->holdings->empty() ? spare : sites).push_back(member);
    } else if (member->holdings->size() == setup_.datasets.size()) {
      pool.push_back(member);
    }
  }
  if (has_started_) (sites_.empty() ? sites : pool).clear();
  if (!sites.empty() && !pool.empty()) {
    return Refused("both site ", sites[0]->name, " and pool worker ", pool[0]->name,
                   " hold this job's data");
  }
  // A job that brings all its values can run anywhere.
  if (setup_.datasets.empty() && pool.empty()) pool = spare;
  return sorted;
}

std::optional<Attendance::Shortfall> Attendance::MissingDataset(const FleetMembers& holders,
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

Attendance::Verdict Attendance::CountClients(bool has_sites, const std::string& absent) const {
  const Program& program = setup_.executable->program();
  const int64_t clients =
      std::ssize(roster_.ClientsOf(program.is_process() ? Program::kStep : Program::kMain));
  const int64_t cohort = program.is_process() ? spec_.options.cohort.value_or(0) : 0;
  const int64_t needed = std::max(spec_.options.min_clients.value_or(0), cohort);
  if (clients >= needed && program.uses_secrets()) {
    const absl::Status fits = secret::CheckPartyCount(clients);
    if (!fits.ok() && has_sites && clients < 2) return Shortfall{"a second party"};
    TRIB_RETURN_IF_ERROR(fits);
    if (dealer_ == nullptr) return Shortfall{"a dealer (trib-worker --dealer)"};
  }
  if (clients >= needed) return std::nullopt;
  const char* const flag = needed == cohort ? "--cohort" : "--min-clients";
  if (!has_sites)
    return Refused(flag, " is ", needed, ", but the job has only ", Count(clients, "client"));
  return Shortfall{absl::StrCat(Count(needed, "client"), " (", flag, "), with ", clients, " so far",
                                absent.empty() ? "" : " and without site ", absent)};
}

Attendance::Verdict Attendance::Review(const FleetMembers& present) {
  if (!has_started_) sites_.clear();
  pool_.clear();
  TRIB_ASSIGN_OR_RETURN(const Sorted sorted, Sort(present));
  const auto& [sites, pool, dealers] = sorted;
  dealer_ = dealers.empty() ? nullptr : dealers[0];
  for (auto& [site, is_present] : sites_) is_present = false;
  for (const auto& site : sites) sites_[site->name] = true;
  const std::string absent = absl::StrJoin(AbsentSites(), ", ");
  if (!absent.empty() && (!spec_.options.min_clients || is_closed_ || sites.empty()))
    return Shortfall{"site " + absent};
  if (auto missing =
          MissingDataset(sites.empty() ? present : sites, present.size() > dealers.size()))
    return missing;
  if (sites.empty() && pool.empty())
    return Shortfall{setup_.datasets.empty() ? "a worker" : "a worker that holds the job's data"};

  // With a list of values for the clients, a wrong count may only mean that a site is late.
  if (const absl::Status fits = roster_.Update(sites, pool); !fits.ok()) {
    if (sites.empty() || !has_lists_) return fits;
    return Shortfall{absl::StrCat("more sites, since ", fits.message()), !has_started_};
  }
  pool_ = pool.empty() ? sites : pool;
  return CountClients(!sites.empty(), absent);
}

std::vector<const FleetMember*> Attendance::CurrentPool() {
  FleetMembers pool = pool_;
  if (sites_.empty()) {
    pool = Sort(fleet_.Current(setup_).members).value_or(Sorted()).pool;
    for (const auto& member : pool) {
      if (std::ranges::count(joined_, member) == 0) joined_.push_back(member);
    }
  }
  std::vector<const FleetMember*> members;
  members.reserve(pool.size());
  for (const auto& member : pool) members.push_back(member.get());
  return members;
}

// With no quorum to go by, a job would otherwise start with whichever site dialled first. With one,
// a job that is resumed would compute its next round without the slowest to dial.
bool Attendance::HasSettled(absl::Duration waited) const {
  if (has_started_) {
    const auto is_present = [this](const std::string& site) { return sites_.at(site); };
    return waited > kResumeWait || std::ranges::all_of(awaited_sites_, is_present);
  }
  if (spec_.options.min_clients || sites_.empty() || waited > kShortWait) return true;
  return std::ranges::all_of(
      *reviewed_, [](const auto& member) { return absl::Now() - member->since > kSettle; });
}

// A job starts with all the workers that are there, but a running one hardly pauses for a
// newcomer. Workers that this process started are never given up on, however large their data.
FleetMembers Attendance::AwaitAnswers(const std::atomic<bool>& cancelled, absl::Time start) {
  const JobOptions& options = spec_.options;
  const absl::Duration limit = options.min_clients && options.round_timeout
                                   ? std::max(*options.round_timeout, kSettle)
                                   : std::max(options.wait.value_or(kShortWait), kLeastAnswerWait);
  const bool is_patient = !has_started_ || (!fleet_.can_grow() && !reviewed_);
  const absl::Time courtesy = absl::Now() + kCourtesy;
  for (bool is_announced = false;; absl::SleepFor(kPoll)) {
    Fleet::Presence presence = fleet_.Current(setup_);
    const absl::Duration waited = absl::Now() - start;
    const bool is_over = is_patient ? fleet_.can_grow() && waited > limit : absl::Now() > courtesy;
    const std::string names = absl::StrJoin(presence.unanswered, ", ");
    if (names.empty() || cancelled || is_over || presence.unanswered == unanswered_) {
      if (is_over && is_patient && !names.empty()) events_.notice("no answer from worker " + names);
      unanswered_ = std::move(presence.unanswered);
      return std::move(presence.members);
    }
    if (is_patient && waited > kSettle && !std::exchange(is_announced, true))
      events_.notice("waiting for worker " + names + " to read its data");
  }
}

absl::Status Attendance::CheckPatience(const Shortfall& shortfall, absl::Duration waited) const {
  if (!fleet_.can_grow() && unanswered_.empty())
    return Failed("the job needs ", shortfall.what, ", and none is left");
  const JobOptions& options = spec_.options;
  absl::Duration limit =
      options.wait.value_or(has_started_ || options.min_clients ? kLongWait : kShortWait);
  if (!has_started_ && !refusal_.ok() && waited > std::min(limit, kSettle)) return refusal_;
  if (shortfall.is_refusal && !options.min_clients) limit = std::min(limit, kUnknownDatasetWait);
  if (waited <= limit) return absl::OkStatus();
  return {shortfall.is_refusal ? kRefused : kFailed,
          absl::StrCat("gave up after ", absl::FormatDuration(limit), " of waiting for ",
                       shortfall.what)};
}

void Attendance::Start() {
  awaited_sites_.clear();
  const std::set<std::string> absent = AbsentSites();
  for (const std::string& site : announced_absent_) {
    if (!absent.contains(site)) events_.notice("site " + site + " is back");
  }
  if (!std::ranges::includes(std::exchange(announced_absent_, absent), absent))
    events_.notice("going on without site " + absl::StrJoin(absent, ", "));
  if (std::exchange(has_started_, true)) return;
  if (sites_.empty()) {
    pool_data_ = Fingerprint(*pool_[0]->holdings);
    return;
  }
  events_.notice("running on sites " +
                 absl::StrJoin(sites_, ", ", [](std::string* out, const auto& site) {
                   out->append(site.first);
                 }));
}

absl::Status Attendance::Await(const std::atomic<bool>& cancelled,
                               const std::atomic<bool>& pausing) {
  joined_.clear();
  const absl::Time start = absl::Now();
  std::optional<Shortfall> shortfall;
  bool is_announced = false;
  for (; !cancelled; absl::SleepFor(absl::Now() - start < kSettle ? kPoll : 10 * kPoll)) {
    FleetMembers present = AwaitAnswers(cancelled, start);
    if (cancelled) break;
    if (present != reviewed_) {
      reviewed_ = std::move(present);
      const std::string before = shortfall ? shortfall->what : "";
      TRIB_ASSIGN_OR_RETURN(shortfall, Review(*reviewed_));
      if (shortfall && shortfall->what != before && fleet_.can_grow())
        events_.notice("waiting for " + shortfall->what);
    }
    const absl::Duration waited = absl::Now() - start;
    if (!shortfall && HasSettled(waited)) {
      Start();
      return absl::OkStatus();
    }
    if (shortfall) TRIB_RETURN_IF_ERROR(CheckPatience(*shortfall, waited));
    if (!shortfall && has_started_ && waited > kSettle && !std::exchange(is_announced, true)) {
      events_.notice(absl::StrCat("giving site ", absl::StrJoin(AbsentSites(), ", "), " up to ",
                                  absl::FormatDuration(kResumeWait), " to dial again"));
    }
    if (pausing) break;
  }
  return absl::CancelledError("the job was cancelled");
}

}  // namespace tributary

#include "runtime/schedule/membership.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/backoff.h"
#include "base/error.h"
#include "base/options.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "secure/sharing/secret.h"

namespace tributary {
namespace {

constexpr absl::Duration kPoll = absl::Milliseconds(5);
// A worker gets this long to verify a program and read its data, even if `wait` is shorter.
constexpr absl::Duration kLeastAnswerWait = absl::Seconds(10);
// A running job pauses this long for a worker that has just come, or has just been marked suspect.
constexpr absl::Duration kCourtesy = absl::Milliseconds(250);
// Every worker that is waiting for the server dials at least once in this time.
constexpr absl::Duration kSettle = absl::Seconds(2);
static_assert(kSettle > Backoff::kLongestPause);
// A site that has been there gets this long to restart or to reach the server again.
constexpr absl::Duration kReturnWait = absl::Seconds(30);
// Workers that are there but lack a dataset suggest a wrong name, which is not worth a long wait.
constexpr absl::Duration kUnknownDatasetWait = absl::Seconds(15);

}  // namespace

void Membership::Restore(MembershipSnapshot membership) {
  has_started_ = true;
  pool_data_ = std::move(membership.pool_data);
  sites_ = std::move(membership.sites);
  for (const auto& [site, was_present] : sites_) {
    if (was_present) awaited_sites_.insert(site);
  }
  roster_.Restore(std::move(membership.places));
  site_data_ = std::move(membership.site_data);
  unmasked_ = std::move(membership.unmasked);
}

MembershipSnapshot Membership::Snapshot() const {
  return {pool_data_, sites_, sites_.empty() ? Places() : roster_.places(), site_data_, unmasked_};
}

void Membership::NoteUnmasked(std::string_view entry, UnmaskedCall call) {
  unmasked_.insert_or_assign(std::string(entry), std::move(call));
  // That changes whom AdmitSite lets in.
  if (entry == Program::kInitialize) reviewed_.reset();
}

const UnmaskedCall* Membership::FindUnmasked(std::string_view entry, int64_t round) const {
  const auto found = unmasked_.find(entry);
  return found != unmasked_.end() && found->second.round == round ? &found->second : nullptr;
}

bool Membership::IsPresent(const std::string& site) const {
  const auto found = sites_.find(site);
  return found != sites_.end() && found->second;
}

std::set<std::string> Membership::MissingSites() const {
  std::set<std::string> missing = AbsentSites();
  for (const std::string& site : other_sites_) {
    if (!sites_.empty() && !IsPresent(site)) missing.insert(site);
  }
  return missing;
}

std::set<std::string> Membership::AbsentSites() const {
  std::set<std::string> absent;
  for (const auto& [site, is_present] : sites_) {
    if (!is_present) absent.insert(site);
  }
  return absent;
}

Headcount Membership::Quorum(const Headcount& cohort) const {
  const JobOptions& options = spec_.options;
  if (is_closed_ || !options.has_quorum()) return cohort;
  return {std::min(std::max<int64_t>(options.min_clients.value_or(1), 1), cohort.clients),
          std::min(options.min_sites.value_or(0), cohort.sites)};
}

// Why `member` cannot take part, beside those of `pool` that are admitted already.
absl::Status Membership::Admit(const FleetMember& member, const FleetMembers& pool) const {
  TRIB_RETURN_IF_ERROR(member.holdings.status());
  if (member.is_site) return AdmitSite(member);
  if (member.holdings->size() != setup_.datasets.size()) return absl::OkStatus();
  const std::string data = Fingerprint(*member.holdings);
  if (!pool_data_.empty() && data != pool_data_) {
    if (fleet_.can_grow()) return Refused("its data is not what the job started on");
    return Refused(
        "cannot resume: the data is not what the run started with\nhelp: its rows, partition and "
        "split must stay; ",
        Option("init"), " starts a new run from this one's state");
  }
  if (!pool.empty() && data != Fingerprint(*pool[0]->holdings)) {
    return Refused("pool workers ", pool[0]->name, " and ", member.name,
                   " do not hold the same data");
  }
  const std::string& device = pool_device_.value_or(pool.empty() ? member.device : pool[0]->device);
  if (member.device != device) {
    const auto describe = [](const std::string& kind) { return kind.empty() ? "the CPU" : kind; };
    return Refused("pool worker ", member.name, " computes on ", describe(member.device),
                   ", but the pool on ", describe(device),
                   "\nhelp: the result's bits would depend on who ran what, so give all workers of "
                   "a pool the same kind of ",
                   Option("device"));
  }
  return absl::OkStatus();
}

absl::Status Membership::AdmitSite(const FleetMember& site) const {
  if (!has_started_ || site.holdings->empty()) return absl::OkStatus();
  if (is_closed_ && !sites_.contains(site.name)) {
    return Refused(has_lists_ ? Option("arg") + " has no values for its clients"
                              : "the job has its parties already");
  }
  const std::string data = Fingerprint(*site.holdings);
  // A main starts again as a whole, so it keeps nothing of the old data unless a sum was unmasked.
  const bool keeps_results = spec_.executable->program().is_process() || !unmasked_.empty();
  if (const auto first = site_data_.find(site.name);
      keeps_results && first != site_data_.end() && !data.empty() && data != first->second) {
    return Refused("its data is not what the job started on");
  }
  const UnmaskedCall* const start = FindUnmasked(Program::kInitialize, 0);
  if (start && spec_.executable->client_state() && !start->coverage.sites.contains(site.name))
    return Refused("its clients need initialize, whose secure sum has been unmasked without them");
  return absl::OkStatus();
}

absl::StatusOr<Membership::Sorted> Membership::Sort(const FleetMembers& present) {
  Sorted sorted;
  auto& [sites, pool, dealers] = sorted;
  FleetMembers spare;
  refusal_ = absl::OkStatus();
  for (const auto& member : present) {
    if (member->is_dealer) {
      dealers.push_back(member);
      continue;
    }
    const absl::Status fault = Admit(*member, pool);
    if (absl::IsNotFound(fault)) {
      if (setup_.datasets.empty()) refusal_.Update(Refused(fault.message()));
    } else if (!fault.ok()) {
      const bool is_dispensable = has_started_ || (member->is_site && spec_.options.has_quorum());
      if (!is_dispensable || !fleet_.can_grow()) return fault;
      refusal_.Update(fault);
      if (member->is_site) other_sites_.insert(member->name);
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
  // A job that brings all its values can run on any one kind of device.
  if (!setup_.datasets.empty() || !pool.empty()) return sorted;
  std::ranges::copy_if(spare, std::back_inserter(pool), [&](const auto& member) {
    return member->device == pool_device_.value_or(spare[0]->device);
  });
  return sorted;
}

std::optional<Membership::Shortfall> Membership::MissingDataset(const FleetMembers& holders,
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

Membership::Verdict Membership::CountClients(bool has_sites, const std::string& absent) const {
  const Program& program = setup_.executable->program();
  const auto [clients, sites] =
      Headcount::Of(roster_.ClientsOf(program.is_process() ? Program::kStep : Program::kMain));
  const std::string without = absent.empty() ? "" : " and without site " + absent;
  if (const int64_t quorum = spec_.options.min_sites.value_or(0); sites < quorum) {
    if (!has_sites) return Refused("the job has a quorum of sites, but no site holds its data");
    return Shortfall{absl::StrCat(Count(quorum, "site"), ", with ", sites, " so far", without)};
  }
  const std::optional<int64_t>& buffer = spec_.options.buffer;
  const int64_t cohort =
      program.is_process() ? spec_.options.cohort.value_or(buffer.value_or(0)) : 0;
  const int64_t needed = std::max(spec_.options.min_clients.value_or(0), cohort);
  if (clients >= needed && program.uses_secrets()) {
    const absl::Status fits = secret::CheckPartyCount(clients);
    if (!fits.ok() && has_sites && clients < 2) return Shortfall{"a second party"};
    TRIB_RETURN_IF_ERROR(fits);
    if (dealer_ == nullptr) return Shortfall{"a dealer (trib-worker " + Option("dealer") + ")"};
  }
  if (clients >= needed) return std::nullopt;
  const std::string option = Option(needed != cohort ? "min_clients"
                                    : buffer         ? "buffer"
                                                     : "cohort");
  if (!has_sites)
    return Refused(option, " is ", needed, ", but the job has only ", Count(clients, "client"));
  return Shortfall{
      absl::StrCat(Count(needed, "client"), " (", option, "), with ", clients, " so far", without)};
}

Membership::Verdict Membership::Review(const FleetMembers& present) {
  if (!has_started_) {
    // Nothing of a job may depend on the order in which its first sites dialled.
    for (const auto& [site, is_present] : std::exchange(sites_, {})) other_sites_.insert(site);
    site_data_.clear();
    roster_.Restore({});
  }
  pool_.clear();
  TRIB_ASSIGN_OR_RETURN(const Sorted sorted, Sort(present));
  const auto& [sites, pool, dealers] = sorted;
  dealer_ = dealers.empty() ? nullptr : dealers[0];
  for (auto& [site, is_present] : sites_) is_present = false;
  for (const auto& site : sites) {
    sites_[site->name] = true;
    if (std::string data = Fingerprint(*site->holdings); !data.empty())
      site_data_[site->name] = std::move(data);
  }
  const std::string absent = absl::StrJoin(AbsentSites(), ", ");
  if (!absent.empty() && (!spec_.options.has_quorum() || is_closed_ || sites.empty()))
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

std::shared_ptr<const FleetMember> Membership::Keep(const FleetMember* site) const {
  return *std::ranges::find(pool_, site, [](const auto& member) { return member.get(); });
}

std::vector<const FleetMember*> Membership::CurrentPool() {
  FleetMembers pool = pool_;
  if (sites_.empty()) {
    pool = Sort(fleet_.Current(setup_).members).value_or(Sorted()).pool;
    joined_.insert(pool.begin(), pool.end());
  }
  std::vector<const FleetMember*> members;
  members.reserve(pool.size());
  for (const auto& member : pool) members.push_back(member.get());
  return members;
}

std::optional<Membership::Shortfall> Membership::FindUnmet(const Needs& needs) const {
  for (const std::string& site : needs.sites) {
    if (!IsPresent(site))
      return Shortfall{"site " + site + ", since a secure sum has been unmasked with it"};
  }
  if (needs.has_secure_sum && sites_.size() > 1 && sites_.size() - AbsentSites().size() < 2)
    return Shortfall{"a second site for a secure sum"};
  // Only a quorum allows a job to start without a site that is slow to read its data.
  if (has_started_ || sites_.empty() || spec_.options.has_quorum()) return std::nullopt;
  for (const std::string& site : unanswered_) {
    if (other_sites_.contains(site))
      return Shortfall{.what = "site " + site + " to read its data", .is_coming = true};
  }
  return std::nullopt;
}

// Only a quorum allows a job to start without a site whose steward has yet to decide. If the job
// lacks something else too, an approval may well supply that.
std::optional<Membership::Shortfall> Membership::FindUnapproved(
    const std::optional<Shortfall>& other) const {
  if (unapproved_.empty() || (!other && (has_started_ || spec_.options.has_quorum())))
    return std::nullopt;
  return Shortfall{
      .what = absl::StrCat("the approval of site ", absl::StrJoin(unapproved_, ", "),
                           other && !sites_.empty() ? "; the job needs " + other->what : ""),
      .is_coming = true};
}

absl::Duration Membership::ReturnWait() const {
  return std::min(kReturnWait, spec_.options.wait.value_or(kReturnWait));
}

// A job would otherwise start, or be resumed, with whichever sites dialled first. Once one worker
// has been connected for kSettle, so is every other that was waiting for the server. Without a
// quorum, the job also waits for as long as new ones keep coming.
bool Membership::HasSettled(absl::Duration waited) const {
  if (has_started_) {
    const auto is_present = [this](const std::string& site) { return IsPresent(site); };
    return waited > ReturnWait() || std::ranges::all_of(awaited_sites_, is_present);
  }
  if (sites_.empty() || waited > kShortWait) return true;
  const auto is_settled = [this](const auto& member) {
    return clock_.TimeNow() - member->since > kSettle;
  };
  return spec_.options.has_quorum() ? std::ranges::any_of(*reviewed_, is_settled)
                                    : std::ranges::all_of(*reviewed_, is_settled);
}

// A job starts with all the workers that are there, but a running one hardly pauses for a
// newcomer. Workers that this process started are never given up on, however large their data.
// The time for sending assets does not count, so it moves `start` on.
FleetMembers Membership::AwaitAnswers(const std::atomic<bool>& cancelled, absl::Time& start) {
  const JobOptions& options = spec_.options;
  const bool is_hurried = options.has_quorum() && options.round_timeout;
  const absl::Duration limit = is_hurried
                                   ? std::max(*options.round_timeout, kSettle)
                                   : std::max(options.wait.value_or(kShortWait), kLeastAnswerWait);
  const bool is_patient = !has_started_ || (!fleet_.can_grow() && !reviewed_);
  const absl::Time courtesy = clock_.TimeNow() + kCourtesy;
  for (bool is_announced = false;; clock_.Sleep(kPoll)) {
    Fleet::Presence presence = fleet_.Current(setup_);
    other_sites_.insert(presence.other_sites.begin(), presence.other_sites.end());
    unapproved_.insert(presence.unapproved.begin(), presence.unapproved.end());
    for (const auto& member : presence.members) unapproved_.erase(member->name);
    if (presence.is_sending_assets && (!is_hurried || presence.members.empty())) {
      start = clock_.TimeNow();
      if (fleet_.can_grow() && !std::exchange(has_announced_assets_, true))
        events_.notice("sending the program's assets to the workers that lack them");
    }
    const absl::Duration waited = clock_.TimeNow() - start;
    const bool is_over =
        is_patient ? fleet_.can_grow() && waited > limit : clock_.TimeNow() > courtesy;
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

absl::Status Membership::CheckPatience(const Shortfall& shortfall, absl::Duration waited) const {
  if (!fleet_.can_grow() && unanswered_.empty())
    return Failed("the job needs ", shortfall.what, ", and none is left");
  const JobOptions& options = spec_.options;
  absl::Duration limit = options.wait.value_or(
      has_started_ || options.has_quorum() || shortfall.is_coming ? kLongWait : kShortWait);
  if (!has_started_ && !refusal_.ok() && unapproved_.empty() && waited > std::min(limit, kSettle))
    return refusal_;
  if (shortfall.is_refusal && !options.has_quorum()) limit = std::min(limit, kUnknownDatasetWait);
  if (waited <= limit) return absl::OkStatus();
  return {shortfall.is_refusal ? kRefused : kFailed,
          absl::StrCat("gave up after ", absl::FormatDuration(limit), " of waiting for ",
                       shortfall.what)};
}

void Membership::Start() {
  awaited_sites_.clear();
  const std::set<std::string> absent = AbsentSites();
  for (const std::string& site : announced_absent_) {
    if (!absent.contains(site)) events_.notice("site " + site + " is back");
  }
  if (!std::ranges::includes(std::exchange(announced_absent_, absent), absent))
    events_.notice("going on without site " + absl::StrJoin(absent, ", "));
  if (sites_.empty()) pool_device_ = pool_[0]->device;
  if (std::exchange(has_started_, true)) return;
  if (sites_.empty()) {
    pool_data_ = Fingerprint(*pool_[0]->holdings);
    return;
  }
  events_.notice("running on sites " +
                 absl::StrJoin(sites_, ", ", [](std::string* out, const auto& site) {
                   out->append(site.first);
                 }));
  if (!unapproved_.empty())
    events_.notice("starting without the approval of site " + absl::StrJoin(unapproved_, ", "));
}

absl::Status Membership::Await(const std::atomic<bool>& cancelled, const std::atomic<bool>& pausing,
                               const Needs& needs) {
  joined_.clear();
  absl::Time start = clock_.TimeNow();
  std::optional<Shortfall> reviewed_shortfall;
  bool awaits_approval = false;
  std::string announced;
  bool is_announced = false;
  for (; !cancelled; clock_.Sleep(clock_.TimeNow() - start < kSettle ? kPoll : 10 * kPoll)) {
    FleetMembers present = AwaitAnswers(cancelled, start);
    if (cancelled) break;
    if (present != reviewed_) {
      reviewed_ = std::move(present);
      TRIB_ASSIGN_OR_RETURN(reviewed_shortfall, Review(*reviewed_));
    }
    std::optional<Shortfall> shortfall = reviewed_shortfall ? reviewed_shortfall : FindUnmet(needs);
    const std::optional<Shortfall> approval = FindUnapproved(shortfall);
    if (approval) shortfall = approval;
    // The time that stewards have taken does not count against the wait for anything else.
    if (std::exchange(awaits_approval, approval.has_value()) && !approval) start = clock_.TimeNow();
    const std::string before = std::exchange(announced, shortfall ? shortfall->what : "");
    if (shortfall && announced != before && fleet_.can_grow())
      events_.notice("waiting for " + announced);
    const absl::Duration waited = clock_.TimeNow() - start;
    if (!shortfall && HasSettled(waited)) {
      Start();
      return absl::OkStatus();
    }
    if (shortfall) TRIB_RETURN_IF_ERROR(CheckPatience(*shortfall, waited));
    if (!shortfall && has_started_ && waited > kSettle && !std::exchange(is_announced, true)) {
      events_.notice(absl::StrCat("giving site ", absl::StrJoin(AbsentSites(), ", "), " up to ",
                                  absl::FormatDuration(ReturnWait()), " to dial again"));
    }
    if (pausing) break;
  }
  return absl::CancelledError("the job was cancelled");
}

}  // namespace tributary

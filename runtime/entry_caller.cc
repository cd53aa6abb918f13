#include "runtime/entry_caller.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "runtime/cohort.h"

namespace tributary {
namespace {

constexpr int kAttempts = 5;

std::vector<std::string> NamesOf(std::span<const Participant> cohort,
                                 const std::set<std::string>& dropped) {
  std::vector<std::string> names;
  for (const Participant& each : cohort) {
    if (each.holder == nullptr) {
      names.push_back(each.client.name);
    } else if (!dropped.contains(each.holder->name)) {
      names.push_back(absl::StrCat(each.holder->name, "/", each.client.name));
    }
  }
  return names;
}

}  // namespace

absl::StatusOr<EntryCaller::Outcome> EntryCaller::Call(std::string_view entry, int64_t round,
                                                       const PlacedValues& state) {
  std::set<std::string> dropped;
  for (int attempts = 0;;) {
    const std::set<std::string> before = dropped;
    absl::StatusOr<Outcome> outcome = Attempt(entry, round, state, dropped);
    if (outcome.ok()) outcome->spent.Add(std::exchange(spent_on_newcomers_, {}));
    if (!absl::IsUnavailable(outcome.status())) return outcome;
    // Starting again with fewer sites cannot go on for ever, so it does not count.
    if (dropped.size() <= before.size() && ++attempts == kAttempts)
      return Failed(outcome.status().message(), ", and gave up after ", kAttempts, " attempts");
    job_.events.notice(absl::StrCat(outcome.status().message(), "; starting ", entry, " again"));
  }
}

std::span<const Participant> EntryCaller::Cohort(std::string_view entry, int64_t round,
                                                 std::vector<Participant>& storage) const {
  const JobOptions& options = job_.spec.options;
  const std::vector<Participant>& all = job_.attendance.roster().ClientsOf(entry);
  if (entry != Program::kStep || !options.cohort) return all;
  storage.clear();
  for (const int64_t i : SampleCohort(std::ssize(all), *options.cohort, options.seed, round))
    storage.push_back(all[i]);
  return storage;
}

bool EntryCaller::LacksState(std::string_view entry, const Participant& participant) const {
  return job_.spec.executable->client_state() && entry != Program::kInitialize &&
         job_.client_states.Find(participant) == nullptr;
}

absl::StatusOr<EntryCaller::Outcome> EntryCaller::Attempt(std::string_view entry, int64_t round,
                                                          const PlacedValues& state,
                                                          std::set<std::string>& dropped) {
  TRIB_RETURN_IF_ERROR(job_.attendance.Await(job_.cancelled, job_.pausing));
  const auto lacks_state = [&](const Participant& client) { return LacksState(entry, client); };
  std::vector<Participant> sample;
  std::span<const Participant> cohort = Cohort(entry, round, sample);
  if (std::ranges::any_of(cohort, lacks_state)) {
    TRIB_ASSIGN_OR_RETURN(const Outcome initial, Call(Program::kInitialize, 0, {}));
    spent_on_newcomers_.Add(initial.spent);
    cohort = Cohort(entry, round, sample);
  }

  const absl::Time start = absl::Now();
  const int64_t quorum = job_.attendance.Quorum(std::ssize(cohort));
  for (const Participant& client : cohort) {
    if (!lacks_state(client)) continue;
    if (client.holder == nullptr)
      return Failed("client ", client.client.name, " has no state: initialize does not run on it");
    dropped.insert(client.holder->name);
  }
  std::vector<Participant> remaining;
  if (!dropped.empty()) {
    std::ranges::copy_if(cohort, std::back_inserter(remaining), [&](const Participant& client) {
      return client.holder == nullptr || !dropped.contains(client.holder->name);
    });
    if (std::ssize(remaining) >= quorum) {
      cohort = remaining;
    } else {
      dropped.clear();
    }
  }
  if (std::ranges::any_of(cohort, lacks_state))
    return absl::UnavailableError("too few clients have run initialize");

  const Invocation invocation{++last_invocation_, std::string(entry), round,
                              std::ssize(job_.attendance.roster().ClientsOf(entry))};
  const EntryCall call{*job_.spec.executable->Find(entry), job_.arguments.find(entry)->second,
                       state, job_.client_states};
  const Staff staff{cohort,
                    [this] { return job_.attendance.CurrentPool(); },
                    quorum,
                    job_.spec.options,
                    job_.events.notice,
                    dropped,
                    job_.attendance.dealer()};
  TRIB_ASSIGN_OR_RETURN(
      CallResult result,
      RunMergeable(call, staff, {job_.setup.context, invocation, job_.cancelled}));
  if (entry == Program::kInitialize) {
    for (auto& [client, value] : std::exchange(result.stored, {})) {
      if (job_.client_states.Find(client) == nullptr)
        job_.client_states.Set(client, invocation.id, std::move(value));
    }
  }
  std::vector<std::string> names;
  const ir::Type& type = job_.spec.executable->program().Find(entry)->result().type();
  if (type.Contains(ir::Placement::kClients)) names = NamesOf(cohort, dropped);
  job_.attendance.NoteMissed(dropped);
  dropped.merge(job_.attendance.AbsentSites());
  dropped.merge(std::set(job_.attendance.refusing_sites()));
  return Outcome{std::move(result), invocation.id, absl::Now() - start, dropped, std::move(names)};
}

}  // namespace tributary

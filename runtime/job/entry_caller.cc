#include "runtime/job/entry_caller.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "runtime/schedule/cohort.h"
#include "runtime/schedule/speeds.h"

namespace tributary {
namespace {

constexpr int kAttempts = 5;

std::vector<std::string> NamesOf(std::span<const Participant> cohort,
                                 const std::set<std::string>& dropped) {
  std::vector<std::string> names;
  for (const Participant& each : cohort) {
    if (each.holder == nullptr || !dropped.contains(each.holder->name))
      names.push_back(NameOf(each));
  }
  return names;
}

Coverage CoverageOf(std::span<const Participant> cohort, const std::set<std::string>& dropped,
                    const Membership& membership) {
  Coverage coverage{SitesOf(cohort), membership.MissingSites()};
  for (const std::string& site : dropped) {
    coverage.sites.erase(site);
    coverage.absent.insert(site);
  }
  return coverage;
}

}  // namespace

EntryCaller::EntryCaller(const Job& job, int64_t epoch) : job_(job), last_invocation_(epoch << 32) {
  if (job.spec.options.buffer)
    asynchronous_.emplace(job.spec, job.events, job.membership,
                          [this] { return ++last_invocation_; });
}

absl::StatusOr<EntryCaller::Outcome> EntryCaller::Call(std::string_view entry, int64_t round,
                                                       const PlacedValues& state) {
  Losses losses;
  for (int attempts = 0;;) {
    const Losses before = losses;
    absl::StatusOr<Outcome> outcome = Attempt(entry, round, state, losses);
    if (outcome.ok()) outcome->spent.Add(std::exchange(spent_on_newcomers_, {}));
    if (!absl::IsUnavailable(outcome.status())) return outcome;
    if (before.broken_sums == 0 && losses.broken_sums > 0) losses.dropped.clear();
    // Starting again with fewer sites cannot go on for ever, so it does not count.
    if (losses.dropped.size() <= before.dropped.size() && ++attempts == kAttempts)
      return Failed(outcome.status().message(), ", and gave up after ", kAttempts, " attempts");
    job_.events.notice(absl::StrCat(outcome.status().message(), "; starting ", entry, " again"));
  }
}

absl::Status EntryCaller::AwaitWorkers(std::string_view entry, int64_t round) {
  Membership::Needs needs;
  if (const UnmaskedCall* const unmasked = job_.membership.FindUnmasked(entry, round))
    needs.sites = unmasked->coverage.sites;
  const ir::Entry& source = *job_.spec.executable->program().Find(entry);
  for (size_t i = 0; i < source.stages().size(); ++i)
    needs.has_secure_sum |= source.traffic(i).is_masked;
  return job_.membership.Await(job_.cancelled, job_.pausing, needs);
}

void EntryCaller::NoteUnmasked(std::string_view entry, int64_t round,
                               std::span<const Participant> cohort,
                               const std::set<std::string>& dropped) {
  if (cohort[0].holder == nullptr || job_.membership.FindUnmasked(entry, round)) return;
  UnmaskedCall call{round, CoverageOf(cohort, dropped, job_.membership)};
  for (const Participant& each : cohort) {
    if (!dropped.contains(each.holder->name)) call.places.push_back(each.client.place);
  }
  std::ranges::sort(call.places);
  job_.membership.NoteUnmasked(entry, std::move(call));
  job_.store_membership();
}

std::span<const Participant> EntryCaller::Cohort(std::string_view entry, int64_t round,
                                                 std::vector<Participant>& storage) const {
  const JobOptions& options = job_.spec.options;
  const std::vector<Participant>& all = job_.membership.roster().ClientsOf(entry);
  storage.clear();
  if (const UnmaskedCall* const unmasked = job_.membership.FindUnmasked(entry, round)) {
    std::ranges::copy_if(all, std::back_inserter(storage), [unmasked](const Participant& each) {
      return std::ranges::binary_search(unmasked->places, each.client.place);
    });
    return storage;
  }
  if (entry != Program::kStep || !options.cohort) return all;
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
                                                          Losses& losses) {
  TRIB_RETURN_IF_ERROR(AwaitWorkers(entry, round));
  TRIB_RETURN_IF_ERROR(job_.review_data());
  const auto lacks_state = [&](const Participant& client) { return LacksState(entry, client); };
  std::vector<Participant> sample;
  std::span<const Participant> cohort = Cohort(entry, round, sample);
  if (std::ranges::any_of(cohort, lacks_state)) {
    // A site that runs initialize drops the states that its updates have stored.
    if (asynchronous_) asynchronous_->driver().Abandon();
    TRIB_ASSIGN_OR_RETURN(const Outcome initial, Call(Program::kInitialize, 0, {}));
    spent_on_newcomers_.Add(initial.spent);
    cohort = Cohort(entry, round, sample);
  }

  absl::Clock& clock = job_.membership.clock();
  const absl::Time start = clock.TimeNow();
  const UnmaskedCall* const unmasked = job_.membership.FindUnmasked(entry, round);
  const Headcount whole = Headcount::Of(cohort);
  const Headcount quorum = unmasked ? whole : job_.membership.Quorum(whole);
  std::set<std::string>& dropped = losses.dropped;
  if (unmasked) {
    if (cohort.size() < unmasked->places.size())
      return absl::UnavailableError("a site that a secure sum has been unmasked with has left");
    dropped = unmasked->coverage.absent;
  }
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
    if (Headcount::Of(remaining).Meets(quorum)) {
      cohort = remaining;
    } else {
      dropped.clear();
    }
  }
  if (std::ranges::any_of(cohort, lacks_state))
    return absl::UnavailableError("too few clients have run initialize");

  const Invocation invocation{++last_invocation_, std::string(entry), round,
                              std::ssize(job_.membership.roster().ClientsOf(entry))};
  const SecureSumEvents secure_sum_events{
      .before_unmasking = [&] { NoteUnmasked(entry, round, cohort, dropped); },
      // So many sites are seldom lost at once, unless it is for a moment. They get one more chance.
      .broken =
          [&] {
            if (losses.broken_sums++ == 0) job_.membership.Expect(SitesOf(cohort));
          }};
  const EntryCall call{*job_.spec.executable->Find(entry),
                       job_.arguments.find(entry)->second,
                       state,
                       job_.client_states,
                       job_.spec.executable->client_state(),
                       secure_sum_events};
  const CallWorkers workers{.cohort = cohort,
                            .pool = [this] { return job_.membership.CurrentPool(); },
                            .dealer = job_.membership.dealer(),
                            .quorum = quorum,
                            .dropped = dropped,
                            .options = job_.spec.options,
                            .clock = clock,
                            .notice = job_.events.notice};
  const Context context{job_.setup.context, invocation, job_.cancelled};
  TRIB_ASSIGN_OR_RETURN(Outcome outcome, entry == Program::kStep ? RunStep(call, workers, context)
                                                                 : Run(call, workers, context));
  if (entry == Program::kInitialize) {
    for (auto& [client, version, value] : std::exchange(outcome.stored, {})) {
      if (job_.client_states.Find(client) == nullptr)
        job_.client_states.Set(client, version, std::move(value));
    }
  }
  job_.membership.NoteMissed(dropped);
  outcome.elapsed = clock.TimeNow() - start;
  return outcome;
}

absl::StatusOr<EntryCaller::Outcome> EntryCaller::RunStep(EntryCall call, CallWorkers workers,
                                                          const Context& context) {
  const JobOptions& options = job_.spec.options;
  if (!workers.cohort.empty() && workers.cohort[0].holder != nullptr) {
    if (!options.speeds.empty())
      return Refused(Option("speeds"), " is for a simulation, and this job runs at sites");
    if (asynchronous_) call.driver = &asynchronous_->driver();
    return Run(call, workers, context);
  }
  if (!asynchronous_) {
    TRIB_ASSIGN_OR_RETURN(const Speeds speeds, Speeds::Of(options));
    TRIB_ASSIGN_OR_RETURN(Outcome outcome, Run(call, workers, context));
    if (!options.speeds.empty()) outcome.simulated_time = speeds.TimeOf(workers.cohort);
    return outcome;
  }
  const int64_t round = context.invocation.round;
  TRIB_ASSIGN_OR_RETURN(AsynchronousRounds::Plan plan,
                        asynchronous_->PlanOf(round, workers.cohort));
  call.simulated = &plan.call;
  workers.cohort = plan.cohort;
  TRIB_ASSIGN_OR_RETURN(Outcome outcome, Run(call, workers, context));
  asynchronous_->Keep(round, call.state);
  outcome.arrivals = std::move(plan.buffer.arrivals);
  outcome.simulated_time = plan.buffer.time;
  return outcome;
}

absl::StatusOr<EntryCaller::Outcome> EntryCaller::Run(const EntryCall& call,
                                                      const CallWorkers& workers,
                                                      const Context& context) {
  TRIB_ASSIGN_OR_RETURN(CallResult result, RunMergeable(call, workers, context));
  Outcome outcome{std::move(result)};
  const bool has_names = call.entry.source.result().type().Contains(ir::Placement::kClients);
  if (call.driver == nullptr) {
    outcome.coverage = CoverageOf(workers.cohort, workers.dropped, job_.membership);
    if (has_names) outcome.names = NamesOf(workers.cohort, workers.dropped);
    return outcome;
  }
  std::ranges::transform(outcome.updates, std::back_inserter(outcome.arrivals), ArrivalOf);
  outcome.coverage = CoverageOf({}, workers.dropped, job_.membership);
  for (const size_t i : MergeOrder(outcome.arrivals)) {
    // An update counts even if its site was lost after it had arrived.
    outcome.coverage.sites.insert(outcome.updates[i].site->name);
    outcome.coverage.absent.erase(outcome.updates[i].site->name);
    if (has_names) outcome.names.push_back(outcome.arrivals[i].client);
  }
  return outcome;
}

}  // namespace tributary

#include "runtime/job/job.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/options.h"
#include "base/sha256.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "base/thread_pool.h"
#include "runtime/job/result_line.h"

namespace tributary {
namespace {

using Outcome = EntryCaller::Outcome;

RoundResult Measure(int64_t round, const Outcome& call) {
  const auto mean = [&call](int64_t total) -> int64_t {
    return std::llround(static_cast<double>(total) /
                        static_cast<double>(std::max<int64_t>(call.clients, 1)));
  };
  const RoundBytes::EachClient each{mean(call.bytes_to_each), mean(call.bytes_from_each)};
  return {.round = round,
          .elapsed = call.elapsed,
          .clients = call.clients,
          .bytes = {call.bytes_sent, call.bytes_received, each, call.bytes_relayed},
          .arrivals = call.arrivals};
}

// Moves the last values of `call`, which have `type`, out of it.
EntryResult TakeResult(Outcome& call, const ir::Type& type) {
  const auto first = call.values.end() - std::ssize(ir::Leaves(type));
  PlacedValues values(std::make_move_iterator(first), std::make_move_iterator(call.values.end()));
  call.values.erase(first, call.values.end());
  if (!type.Contains(ir::Placement::kClients)) call.names.clear();
  return {{type, std::move(values)}, call.coverage, std::move(call.names)};
}

}  // namespace

Job::Job(const JobSpec& spec, Arguments arguments, JobSetup setup, std::unique_ptr<Fleet> fleet,
         const JobEvents& events, const SessionHost& host, Committer* committer, int64_t epoch)
    : spec_(spec),
      program_(spec.executable->program()),
      arguments_(std::move(arguments)),
      setup_(std::move(setup)),
      fleet_(std::move(fleet)),
      events_(events),
      host_(host),
      committer_(committer),
      membership_(spec, arguments_, setup_, *fleet_, events),
      state_(program_),
      caller_({spec, arguments_, setup_, events, membership_, client_states_, *host.cancelled,
               *host.pausing,
               [this] {
                 if (host_.folder) host_.folder->NoteMembership(membership_.Snapshot());
               },
               [this] { return ReviewData(); }},
              epoch),
      privacy_(spec, events) {}

const ir::Type& Job::ResultType(std::string_view entry) const {
  return program_.Find(entry)->result().type();
}

absl::Status Job::Start() {
  TRIB_ASSIGN_OR_RETURN(goal_, Goal::Of(spec_));
  if (const RunFolder* const folder = host_.folder) {
    TRIB_ASSIGN_OR_RETURN(identity_, Catch(kRefused, [&] { return IdentityOf(spec_); }));
    if (auto membership = folder->ReadMembership()) membership_.Restore(*std::move(membership));
    if (const auto last = folder->checkpoint()) TRIB_RETURN_IF_ERROR(Resume(*last));
  }
  TRIB_RETURN_IF_ERROR(ReviewData());
  if (program_.is_process() && spec_.options.eval_every && !program_.Find(Program::kEvaluate))
    events_.notice(Option("eval_every") + " does nothing, since the program has no evaluate");
  if (goal_.is_set() && spec_.executable->has_secret_state())
    events_.notice("best.safetensors will not have the secret part of the state");
  return absl::OkStatus();
}

absl::Status Job::Resume(const Checkpoint& last) {
  TRIB_RETURN_IF_ERROR(last.CheckResumableBy(spec_));
  round_ = last.round;
  goal_.Restore(last.best);
  privacy_.Restore(last.spent, last.exact_release);
  last_step_ = last.last_step;
  simulated_time_ = last.simulated_time;
  is_done_ = !program_.is_process() ||
             (last.is_final &&
              (last.round == spec_.options.rounds || goal_.HasLostPatience(last.round))) ||
             IsOutOfBudget(last.round);
  // Data that has changed is refused even if no round is left.
  if (!fleet_->can_grow()) TRIB_RETURN_IF_ERROR(AwaitClients());
  if (!program_.is_process()) return absl::OkStatus();
  TRIB_ASSIGN_OR_RETURN(absl::Cord file, host_.folder->ReadState());
  TRIB_RETURN_IF_ERROR(state_.Decode(std::move(file)));
  TRIB_RETURN_IF_ERROR(RestoreEarlierStates(last));
  events_.notice(absl::StrCat("resuming after round ", last.round));
  if (!client_state()) return absl::OkStatus();
  TRIB_ASSIGN_OR_RETURN(std::vector<StoredClient> clients, host_.folder->ReadClients());
  return client_states_.Restore(std::move(clients), *client_state());
}

absl::Status Job::RestoreEarlierStates(const Checkpoint& last) {
  for (const auto& [round, sha256] : last.earlier_states) {
    TRIB_ASSIGN_OR_RETURN(absl::Cord file, host_.folder->ReadEarlierState(round));
    ServerState earlier(program_);
    TRIB_RETURN_IF_ERROR(earlier.Decode(std::move(file)));
    if (AsynchronousRounds* const rounds = caller_.asynchronous())
      rounds->earlier_states()[round + 1] = earlier.values();
  }
  return absl::OkStatus();
}

absl::StatusOr<RoundResult> Job::Step() {
  if (!program_.is_process()) return RunMain();
  if (round_ == spec_.options.rounds) return EndAtLastCommit();
  if (!round_) {
    TRIB_RETURN_IF_ERROR(Initialize());
    absl::StatusOr<RoundResult> initial = Finish({});
    if (!initial.ok() || is_done_) return initial;
  }
  if (*host_.pausing) return absl::CancelledError("the job was paused");
  const int64_t round = *round_ + 1;
  absl::StatusOr<RoundResult> result = RunRound(round);
  if (result.ok()) return result;
  return absl::Status(result.status().code(),
                      absl::StrCat(result.status().message(), "\nnote: in round ", round));
}

absl::StatusOr<RoundResult> Job::RunMain() {
  const JobOptions& options = spec_.options;
  if (options.rounds != 1 || options.cohort || options.eval_every) {
    events_.notice(absl::StrCat("main runs once, on every client; ", Option("rounds"), ", ",
                                Option("cohort"), " and ", Option("eval_every"),
                                " are for a process"));
  }
  TRIB_ASSIGN_OR_RETURN(Outcome call, caller_.Call(Program::kMain, 0, {}));
  TRIB_RETURN_IF_ERROR(privacy_.Spend(call.spent, Program::kMain));
  RoundResult result = Measure(0, call);
  result.main = TakeResult(call, ResultType(Program::kMain));
  result.privacy = privacy_.Loss();
  result.released_without_noise = privacy_.exact_release();
  if (result.privacy) events_.notice("privacy: " + ToJson(*result.privacy).ToString());
  if (!call.coverage.absent.empty())
    events_.notice("the result is without site " + absl::StrJoin(call.coverage.absent, ", "));
  is_done_ = true;
  TRIB_RETURN_IF_ERROR(Commit(result, {.coverage = call.coverage}, {}));
  return result;
}

absl::Status Job::Initialize() {
  if (spec_.initial_state.empty()) {
    TRIB_ASSIGN_OR_RETURN(Outcome call, caller_.Call(Program::kInitialize, 0, {}));
    TRIB_RETURN_IF_ERROR(privacy_.Spend(call.spent, Program::kInitialize));
    state_.Set(std::move(call.values));
  } else {
    TRIB_RETURN_IF_ERROR(state_.Decode(spec_.initial_state));
    TRIB_RETURN_IF_ERROR(AwaitClients());
    if (client_state()) TRIB_RETURN_IF_ERROR(AdoptClients());
  }
  // It should not cost a whole run to find out that the state cannot be saved.
  return Annotate(state_.Encode().status(), "the state cannot be saved");
}

absl::Status Job::AdoptClients() {
  const std::vector<Participant>& clients = membership_.roster().ClientsOf(Program::kInitialize);
  if (!spec_.initial_clients.empty()) {
    TRIB_RETURN_IF_ERROR(Annotate(
        client_states_.Adopt(absl::Cord(spec_.initial_clients).Flatten(), clients, *client_state()),
        Option("init") + ": clients.safetensors does not fit the program"));
  }
  const int64_t fresh = std::ranges::count(
      clients, nullptr, [this](const Participant& each) { return client_states_.Find(each); });
  if (fresh > 0 && fresh == std::ssize(clients) && !spec_.initial_clients.empty()) {
    return Refused("the clients' state would be lost, since ",
                   clients[0].holder ? "sites take none from a server"
                                     : "none of them has a name that the earlier run had",
                   "\nhelp: start from state.safetensors alone to let them begin afresh");
  }
  if (fresh > 0) events_.notice(Count(fresh, "client") + " will get state from initialize");
  return absl::OkStatus();
}

absl::StatusOr<RoundResult> Job::RunRound(int64_t round) {
  const ThreadPool::Guest helped(fleet_->threads());
  TRIB_ASSIGN_OR_RETURN(Outcome call, caller_.Call(Program::kStep, round, state_.values()));
  TRIB_RETURN_IF_ERROR(privacy_.Spend(call.spent, "the round"));
  last_step_ = call.spent;
  RoundResult result = Measure(round, call);
  result.step = TakeResult(call, MetricsType());
  TRIB_RETURN_IF_ERROR(state_.Advance(std::move(call.values), call.nan_source));
  for (auto& [client, version, value] : call.stored)
    client_states_.Set(client, version, std::move(value));
  if (call.simulated_time) simulated_time_ = simulated_time_.value_or(0) + *call.simulated_time;
  goal_.Observe(Program::kStep, round, result.step->value);
  return Finish(std::move(result));
}

// A run that was interrupted may be resumed with just the rounds that it has. Its last round then
// gets the evaluation and the hash that end a run.
absl::StatusOr<RoundResult> Job::EndAtLastCommit() {
  if (round_ == 0) return Finish({});
  TRIB_ASSIGN_OR_RETURN(const std::string line, host_.folder->LastLine());
  TRIB_ASSIGN_OR_RETURN(RoundResult result, StepFromLine(line, MetricsType()));
  return Finish(std::move(result));
}

absl::Status Job::Evaluate(RoundResult& result) {
  TRIB_ASSIGN_OR_RETURN(Outcome call,
                        caller_.Call(Program::kEvaluate, result.round, state_.values()));
  if (const absl::Status paid = privacy_.Spend(call.spent, Program::kEvaluate); !paid.ok()) {
    events_.notice(std::string(paid.message()));
    return absl::OkStatus();
  }
  result.evaluation = TakeResult(call, ResultType(Program::kEvaluate));
  goal_.Observe(Program::kEvaluate, result.round, result.evaluation->value);
  return absl::OkStatus();
}

bool Job::IsOutOfBudget(int64_t round) {
  if (round >= spec_.options.rounds || privacy_.CanAfford(last_step_)) return false;
  events_.notice(absl::StrCat("stopping after round ", round, ", since another would pass ",
                              Option("epsilon")));
  return true;
}

// Evaluates if that is due, asks the stopping rules, and commits. The rules come before the commit
// because a run's last round is evaluated and marked, and a crash must not separate the two.
absl::StatusOr<RoundResult> Job::Finish(RoundResult result) {
  const JobOptions& options = spec_.options;
  const int64_t round = result.round;
  const bool steers_by_evaluation = goal_.entry() == Program::kEvaluate;
  const bool is_due =
      round > 0 && (options.eval_every ? round % *options.eval_every == 0 : steers_by_evaluation);
  const bool is_last = round == options.rounds || !privacy_.CanAfford(last_step_) ||
                       (!steers_by_evaluation && goal_.HasLostPatience(round));
  if (program_.Find(Program::kEvaluate) && (is_due || is_last))
    TRIB_RETURN_IF_ERROR(Evaluate(result));
  const bool stops =
      ((is_due || !steers_by_evaluation) && goal_.HasLostPatience(round)) || IsOutOfBudget(round);
  is_done_ = stops || round == options.rounds;
  result.stopped_early = stops && round < options.rounds;
  result.privacy = privacy_.Loss();
  result.released_without_noise = privacy_.exact_release();
  result.best = goal_.best();
  result.simulated_time = simulated_time_;
  if (goal_.is_set() && !result.best && is_done_ && round > 0)
    events_.notice("there is no best state, since the metric was NaN each time");

  Checkpoint checkpoint;
  absl::Cord file;
  if (host_.folder || is_done_) {
    TRIB_ASSIGN_OR_RETURN(file, state_.Encode());
  }
  if (is_done_) result.state_sha256 = checkpoint.state_sha256 = Sha256(file);
  CompareWithReplay(result);
  TRIB_RETURN_IF_ERROR(Commit(result, std::move(checkpoint), std::move(file)));
  return result;
}

void Job::CompareWithReplay(const RoundResult& result) const {
  const std::optional<Replay>& replay = spec_.replay;
  if (!replay || result.round != std::ssize(replay->buffers) || replay->state_sha256.empty())
    return;
  events_.notice(
      result.state_sha256 == replay->state_sha256
          ? "the replay ends on the same state as its run"
          : absl::StrCat("the replay ends on another state than its run; it needs the same "
                         "program, ",
                         Option("seed"), ", ", Option("init"),
                         " and kind of processor, and the same clients "
                         "in the same order"));
}

// A crash may undo a round whose commit is under way, along with the next. That does no harm unless
// one of them has left a mark elsewhere: a site drops the states that its clients had before, an
// unmasked sum binds the job to its sites, a party has been given a value, and a noisy state that
// has been sent out must be paid for.
bool Job::CanRunAhead() const {
  if (program_.uses_secrets() || !privacy_.spent().empty()) return false;
  return !membership_.has_sites() || (!client_state() && !spec_.executable->has_secure_sums());
}

absl::Status Job::Commit(const RoundResult& result, Checkpoint checkpoint, absl::Cord state) {
  // A round whose frozen weights changed under it has a wrong result.
  if (const absl::Status assets = spec_.executable->program().LoadAssets(); !assets.ok())
    return Failed(assets.message());
  const bool has_line = (result.round > 0 || is_done_) && (host_.folder || events_.result);
  std::string line = has_line ? ToLine(result) : "";
  const bool is_first = !std::exchange(round_, result.round);
  if (committer_ == nullptr) return has_line ? events_.result(line) : absl::OkStatus();
  checkpoint.identity = identity_;
  checkpoint.round = result.round;
  checkpoint.is_final = is_done_;
  checkpoint.best = result.best;
  checkpoint.spent = privacy_.spent();
  checkpoint.last_step = last_step_;
  checkpoint.exact_release = privacy_.exact_release();
  checkpoint.membership = membership_.Snapshot();
  checkpoint.simulated_time = simulated_time_;
  if (AsynchronousRounds* const rounds = caller_.asynchronous()) {
    for (const auto& [round, kept] : rounds->earlier_states())
      checkpoint.earlier_states.try_emplace(round - 1);
  }
  std::vector<StoredClient> clients;
  if (client_state()) {
    TRIB_ASSIGN_OR_RETURN(clients, client_states_.TakeChanges(*client_state()));
  }
  TRIB_RETURN_IF_ERROR(committer_->Add(
      {std::move(checkpoint), std::move(state), std::move(clients), std::move(line)}));
  // The first commit sets an earlier run aside, and fixes the job's sites.
  return is_first || !CanRunAhead() ? committer_->AwaitAll() : absl::OkStatus();
}

}  // namespace tributary

#include "runtime/job/job.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/escaping.h"
#include "base/sha256.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "executors/json.h"
#include "executors/state_file.h"
#include "runtime/job/entry_caller.h"
#include "runtime/job/goal.h"
#include "tensor/diagnostics.h"

namespace tributary {
namespace {

constexpr std::atomic<bool> kNever = false;

absl::Status CheckOptions(const JobSpec& spec) {
  const JobOptions& options = spec.options;
  if (options.cohort && spec.executable->has_parties() && spec.executable->program().is_process())
    return Refused("--cohort cannot leave out parties: every one has a share of each secret");
  const auto check = [](const char* flag, std::optional<int64_t> value, int64_t lowest,
                        int64_t highest) {
    if (!value || (*value >= lowest && *value <= highest)) return absl::OkStatus();
    return Refused(flag, " must be ",
                   highest == INT64_MAX ? absl::StrCat("at least ", lowest)
                                        : absl::StrCat("from ", lowest, " to ", highest));
  };
  TRIB_RETURN_IF_ERROR(check("--subrounds", options.subrounds, 1, kMaxSubrounds));
  TRIB_RETURN_IF_ERROR(check("--rounds", options.rounds, 0, INT64_MAX));
  TRIB_RETURN_IF_ERROR(check("--cohort", options.cohort, 1, INT64_MAX));
  TRIB_RETURN_IF_ERROR(check("--eval-every", options.eval_every, 1, INT64_MAX));
  TRIB_RETURN_IF_ERROR(check("--patience", options.patience, 1, INT64_MAX));
  TRIB_RETURN_IF_ERROR(check("--min-clients", options.min_clients, 0, INT64_MAX));
  TRIB_RETURN_IF_ERROR(check("--fraction-bits", options.fraction_bits, secret::kMinFractionBits,
                             secret::kMaxFractionBits));
  if (options.round_timeout && *options.round_timeout <= absl::ZeroDuration())
    return Refused("--round-timeout must be more than 0");
  if (options.wait && *options.wait < absl::ZeroDuration())
    return Refused("--wait must be at least 0");
  TRIB_RETURN_IF_ERROR(PrivacyAccount::Check(spec));
  return check("--clients", options.clients, 0, kMaxClients);
}

const ir::Type& StateType(const Program& program) {
  return program.Find(Program::kStep)->parameters()[0].pattern.type();
}

absl::StatusOr<PlacedValues> ReadState(absl::Cord file, const ir::Type& type) {
  TRIB_ASSIGN_OR_RETURN(const Value leaves, DecodeState(file.Flatten(), type));
  PlacedValues state;
  auto next = leaves.begin();
  for (const ir::Type& part : ir::Leaves(type)) {
    const auto count = ir::IsPerClient(part) ? 0 : std::ssize(ir::Leaves(ir::Unplaced(part)));
    state.push_back({{next, next + count}});
    next += count;
  }
  return state;
}

// A member of a line, unless there are no names.
template <typename Names>
std::string Listed(const char* member, const Names& names) {
  if (names.empty()) return "";
  const auto quote = [](std::string* out, const std::string& name) { *out += JsonString(name); };
  return absl::StrCat(", \"", member, "\": [", absl::StrJoin(names, ", ", quote), "]");
}

// The member `bytes` of a round's line.
std::string BytesOf(const CallResult& call) {
  const auto mean = [&call](int64_t total) {
    return std::llround(static_cast<double>(total) /
                        static_cast<double>(std::max<int64_t>(call.clients, 1)));
  };
  return absl::StrFormat(
      R"({"to_clients": %d, "from_clients": %d, "each_client": {"down": %d, "up": %d}%s})",
      call.bytes_sent, call.bytes_received, mean(call.bytes_to_each), mean(call.bytes_from_each),
      call.bytes_relayed > 0 ? absl::StrCat(R"(, "relayed": )", call.bytes_relayed) : "");
}

class Job {
 public:
  Job(const JobSpec& spec, Arguments arguments, JobSetup setup, std::unique_ptr<Fleet> fleet,
      const JobEvents& events, const JobHost& host, int64_t epoch)
      : spec_(spec),
        program_(spec.executable->program()),
        arguments_(std::move(arguments)),
        setup_(std::move(setup)),
        fleet_(std::move(fleet)),
        events_(events),
        folder_(host.folder),
        cancelled_(host.cancelled != nullptr ? *host.cancelled : kNever),
        pausing_(host.pausing != nullptr ? *host.pausing : kNever),
        membership_(spec, arguments_, setup_, *fleet_, events),
        caller_(
            {spec, arguments_, setup_, events, membership_, client_states_, cancelled_, pausing_,
             [this] {
               if (folder_) folder_->NoteMembership(membership_.Snapshot());
             }},
            epoch),
        privacy_(spec.options) {}

  absl::Status Run() {
    const std::optional<Checkpoint> last = folder_ ? folder_->checkpoint() : std::nullopt;
    TRIB_ASSIGN_OR_RETURN(goal_, Goal::Of(spec_));
    if (folder_) {
      TRIB_ASSIGN_OR_RETURN(identity_, Catch(kRefused, [&] { return IdentityOf(spec_); }));
    }
    if (auto membership = folder_ ? folder_->ReadMembership() : std::nullopt)
      membership_.Restore(*std::move(membership));
    if (last) TRIB_RETURN_IF_ERROR(Resume(*last));
    if (const auto warning = PrivacyAccount::FindUncovered(program_)) events_.notice(*warning);
    if (!program_.is_process()) return last ? absl::OkStatus() : RunMain();
    const int64_t rounds = spec_.options.rounds;
    if (spec_.options.eval_every && !program_.Find(Program::kEvaluate))
      events_.notice("--eval-every does nothing, since the program has no evaluate");
    if (goal_ && spec_.executable->has_secret_state())
      events_.notice("best.safetensors will not have the secret part of the state");
    if (!last) TRIB_RETURN_IF_ERROR(Initialize());
    if (last && last->round == rounds && !last->is_final) return Finish(rounds, last->summary);
    for (int64_t round = last ? last->round + 1 : 1; round <= rounds && !has_stopped_; ++round) {
      if (pausing_) return absl::CancelledError("the job was paused");
      if (const absl::Status status = RunRound(round); !status.ok())
        return {status.code(), absl::StrCat(status.message(), "\nnote: in round ", round)};
    }
    return absl::OkStatus();
  }

 private:
  using Outcome = EntryCaller::Outcome;

  const ir::Type& ResultType(std::string_view entry) const {
    return program_.Find(entry)->result().type();
  }
  const std::optional<ir::Type>& client_state() const { return spec_.executable->client_state(); }

  absl::Status Resume(const Checkpoint& last) {
    TRIB_RETURN_IF_ERROR(last.CheckResumableBy(spec_));
    best_ = last.best;
    privacy_.Restore(last.spent);
    last_step_ = last.last_step;
    has_stopped_ = (last.is_final && HasLostPatience(last.round)) || IsOutOfBudget(last.round);
    // Data that differs is refused even if no round is left.
    if (!fleet_->can_grow()) TRIB_RETURN_IF_ERROR(membership_.Await(cancelled_, pausing_, {}));
    if (!program_.is_process()) return absl::OkStatus();
    TRIB_ASSIGN_OR_RETURN(absl::Cord file, folder_->ReadState());
    TRIB_ASSIGN_OR_RETURN(state_, ReadState(std::move(file), StateType(program_)));
    events_.notice(absl::StrCat("resuming after round ", last.round));
    if (!client_state()) return absl::OkStatus();
    TRIB_ASSIGN_OR_RETURN(std::vector<StoredClient> clients, folder_->ReadClients());
    return client_states_.Restore(std::move(clients), *client_state());
  }

  absl::Status RunMain() {
    const JobOptions& options = spec_.options;
    if (options.rounds != 1 || options.cohort || options.eval_every) {
      events_.notice(
          "main runs once, on every client; --rounds, --cohort and --eval-every are for a process");
    }
    TRIB_ASSIGN_OR_RETURN(const Outcome outcome, caller_.Call(Program::kMain, 0, {}));
    TRIB_RETURN_IF_ERROR(privacy_.Spend(outcome.spent, Program::kMain));
    if (!outcome.spent.empty()) events_.notice("privacy: " + privacy_.ToJson());
    if (const std::set<std::string>& absent = outcome.coverage.absent; !absent.empty())
      events_.notice("the result is without site " + absl::StrJoin(absent, ", "));
    return Commit({.is_final = true, .coverage = outcome.coverage}, {},
                  ToJson(outcome.values, ResultType(Program::kMain)));
  }

  absl::Status Initialize() {
    if (spec_.initial_state.empty()) {
      TRIB_ASSIGN_OR_RETURN(Outcome initial, caller_.Call(Program::kInitialize, 0, {}));
      TRIB_RETURN_IF_ERROR(privacy_.Spend(initial.spent, Program::kInitialize));
      state_ = std::move(initial.values);
    } else {
      TRIB_ASSIGN_OR_RETURN(state_, ReadState(spec_.initial_state, StateType(program_)));
      TRIB_RETURN_IF_ERROR(membership_.Await(cancelled_, pausing_, {}));
    }
    if (client_state() && !spec_.initial_state.empty()) TRIB_RETURN_IF_ERROR(AdoptClients());
    // A state that cannot be saved should not cost a whole run to find out.
    TRIB_RETURN_IF_ERROR(Annotate(EncodeState(LeavesAtServer(state_), StateType(program_)).status(),
                                  "the state cannot be saved"));
    return Finish(0, "\"round\": 0");
  }

  absl::Status AdoptClients() {
    const std::vector<Participant>& clients = membership_.roster().ClientsOf(Program::kInitialize);
    if (!spec_.initial_clients.empty()) {
      TRIB_RETURN_IF_ERROR(
          Annotate(client_states_.Adopt(absl::Cord(spec_.initial_clients).Flatten(), clients,
                                        *client_state()),
                   "--init: clients.safetensors does not fit the program"));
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

  absl::Status RunRound(int64_t round) {
    TRIB_ASSIGN_OR_RETURN(Outcome step, caller_.Call(Program::kStep, round, state_));
    TRIB_RETURN_IF_ERROR(privacy_.Spend(step.spent, "the round"));
    last_step_ = step.spent;
    const ir::Type metrics_type = ResultType(Program::kStep).elements()[1];
    const std::string metrics = ToJson(std::span(step.values).subspan(state_.size()), metrics_type);
    if (!metrics_type.Contains(ir::Placement::kClients)) step.names.clear();
    Score(Program::kStep, round, std::span(step.values).subspan(state_.size()));
    step.values.resize(state_.size());
    TRIB_RETURN_IF_ERROR(CheckForNan(step));
    state_ = std::move(step.values);
    for (auto& [client, value] : step.stored)
      client_states_.Set(client, step.invocation, std::move(value));
    return Finish(
        round, absl::StrFormat(
                   R"("round": %d, "seconds": %.6f, "clients": %d%s, "metrics": %s, "bytes": %s)",
                   round, absl::ToDoubleSeconds(step.elapsed), step.clients,
                   Listed("sites", step.coverage.sites) + Listed("absent", step.coverage.absent) +
                       Listed("cohort", step.names),
                   metrics, BytesOf(step)));
  }

  absl::Status CheckForNan(const Outcome& step) const {
    const std::optional<std::string> name =
        FindNewNan(LeavesAtServer(state_), LeavesAtServer(step.values), StateType(program_));
    if (!name) return absl::OkStatus();
    return Failed(
        "the round would put NaN into '", *name, "' of the state, which stays as it was: ",
        step.nan_source.empty()
            ? "no client sent a NaN, so it arose at the server, as from a total weight of "
              "zero or from infinite values"
            : "it came from " + step.nan_source,
        "\nhelp: --check-numerics names the line that computes it. A missing value is a NaN too: "
        "trib data counts them, and drop_missing leaves their rows out");
  }

  void Score(std::string_view entry, int64_t round, std::span<const PlacedValue> metrics) {
    if (!goal_ || goal_->entry() != entry) return;
    if (const std::optional<double> value = goal_->Improvement(metrics, best_))
      best_ = {round, *value};
  }

  bool HasLostPatience(int64_t round) const {
    return spec_.options.patience && round - (best_ ? best_->round : 0) >= *spec_.options.patience;
  }

  // Says so, if another round like the last would pass --epsilon.
  bool IsOutOfBudget(int64_t round) {
    if (round >= spec_.options.rounds || privacy_.CanAfford(last_step_)) return false;
    events_.notice(
        absl::StrCat("stopping after round ", round, ", since another would pass --epsilon"));
    return true;
  }

  // Gives the members that it adds to the round's line.
  absl::StatusOr<std::string> Evaluate(int64_t round) {
    TRIB_ASSIGN_OR_RETURN(const Outcome outcome, caller_.Call(Program::kEvaluate, round, state_));
    if (const absl::Status paid = privacy_.Spend(outcome.spent, Program::kEvaluate); !paid.ok()) {
      events_.notice(std::string(paid.message()));
      return "";
    }
    Score(Program::kEvaluate, round, outcome.values);
    return absl::StrCat(
        ", \"evaluation\": ", ToJson(outcome.values, ResultType(Program::kEvaluate)),
        Listed("evaluated", outcome.names), Listed("evaluation_sites", outcome.coverage.sites),
        Listed("absent_from_evaluation", outcome.coverage.absent));
  }

  // Evaluates if that is due, and commits. `summary` has the members of the round's line so far.
  absl::Status Finish(int64_t round, const std::string& summary) {
    const JobOptions& options = spec_.options;
    const bool steers_by_evaluation = goal_ && goal_->entry() == Program::kEvaluate;
    const bool is_due =
        round > 0 && (options.eval_every ? round % *options.eval_every == 0 : steers_by_evaluation);
    std::string line = "{" + summary;
    const bool is_last = round == options.rounds || !privacy_.CanAfford(last_step_) ||
                         (!steers_by_evaluation && HasLostPatience(round));
    if (program_.Find(Program::kEvaluate) && (is_due || is_last)) {
      TRIB_ASSIGN_OR_RETURN(const std::string evaluation, Evaluate(round));
      line += evaluation;
    }
    if (!privacy_.spent().empty()) absl::StrAppend(&line, R"(, "privacy": )", privacy_.ToJson());
    has_stopped_ =
        ((is_due || !steers_by_evaluation) && HasLostPatience(round)) || IsOutOfBudget(round);
    Checkpoint checkpoint{
        .round = round, .summary = summary, .is_final = round == options.rounds || has_stopped_};
    absl::Cord file;
    if (folder_ || checkpoint.is_final) {
      TRIB_ASSIGN_OR_RETURN(file, EncodeState(LeavesAtServer(state_), StateType(program_)));
      checkpoint.state_sha256 = Sha256(file);
    }
    if (best_) {
      if (best_->round == round) best_->state_sha256 = checkpoint.state_sha256;
      checkpoint.best = best_;
      const PlacedValue value{{{Tensor::Scalar(best_->value)}}};
      absl::StrAppend(&line, R"(, "best": {"round": )", best_->round, R"(, "value": )",
                      ToJson({&value, 1}, ir::Type::Scalar(DType::kFloat64)), "}");
    }
    if (goal_ && !best_ && checkpoint.is_final && round > 0)
      events_.notice("there is no best state, since the metric was NaN each time");
    if (has_stopped_ && round < options.rounds) line += R"(, "stopped_early": true)";
    if (checkpoint.is_final)
      absl::StrAppend(&line, R"(, "state_sha256": ")", checkpoint.state_sha256, "\"");
    const bool has_line = round > 0 || checkpoint.is_final;
    return Commit(std::move(checkpoint), file, has_line ? line + "}" : "");
  }

  // A line is shown only once a crash cannot take it back.
  absl::Status Commit(Checkpoint checkpoint, const absl::Cord& state, const std::string& line) {
    if (folder_) {
      checkpoint.identity = identity_;
      checkpoint.spent = privacy_.spent();
      checkpoint.last_step = last_step_;
      checkpoint.membership = membership_.Snapshot();
      std::vector<StoredClient> clients;
      if (client_state()) {
        TRIB_ASSIGN_OR_RETURN(clients, client_states_.TakeChanges(*client_state()));
      }
      const absl::Status status = folder_->Commit(checkpoint, state, clients, line);
      if (!status.ok()) return Failed(status.message());
    }
    return line.empty() ? absl::OkStatus() : events_.result(line);
  }

  const JobSpec& spec_;
  const Program& program_;
  const Arguments arguments_;
  const JobSetup setup_;
  const std::unique_ptr<Fleet> fleet_;
  const JobEvents& events_;
  RunFolder* const folder_;
  const std::atomic<bool>& cancelled_;
  const std::atomic<bool>& pausing_;
  Membership membership_;
  ClientStates client_states_;
  EntryCaller caller_;
  PrivacyAccount privacy_;
  Spending last_step_;
  JobIdentity identity_;
  PlacedValues state_;
  std::optional<Goal> goal_;
  std::optional<Best> best_;
  bool has_stopped_ = false;
};

}  // namespace

absl::Status CheckJob(const JobSpec& spec) {
  const Program& program = spec.executable->program();
  TRIB_RETURN_IF_ERROR(CheckOptions(spec));
  TRIB_RETURN_IF_ERROR(Goal::Of(spec).status());
  TRIB_RETURN_IF_ERROR(BindArguments(spec).status());
  TRIB_RETURN_IF_ERROR(program.ResolveParameters(spec.settings).status());
  if (spec.initial_state.empty()) return absl::OkStatus();
  if (!program.is_process()) return Refused("--init is for a process, and this program has a main");
  if (spec.executable->has_secret_state() && spec.initial_clients.empty()) {
    return Refused("--init has no shares of the secret state, which would start afresh",
                   "\nhelp: only a simulation's whole folder has them; --resume carries on a job");
  }
  return Annotate(ReadState(spec.initial_state, StateType(program)).status(),
                  "--init: state.safetensors does not fit the program");
}

absl::Status RunJob(const JobSpec& spec, std::unique_ptr<Fleet> fleet, const JobEvents& events,
                    const JobHost& host) {
  TRIB_RETURN_IF_ERROR(CheckOptions(spec));
  if (!spec.initial_state.empty()) TRIB_RETURN_IF_ERROR(CheckJob(spec));
  TRIB_ASSIGN_OR_RETURN(Arguments arguments, BindArguments(spec));
  const auto profile = spec.options.profile ? std::make_shared<Profile>() : nullptr;
  JobSetup setup{spec.executable,
                 {.seed = spec.options.seed,
                  .print = events.print,
                  .profile = profile,
                  .check_numerics = spec.options.check_numerics,
                  .memory = host.memory,
                  .fraction_bits = spec.options.fraction_bits,
                  .out = host.revealed,
                  .quick_secure = spec.options.quick_secure},
                 HeldDatasets(arguments),
                 host.folder != nullptr,
                 host.id,
                 host.analyst};
  TRIB_ASSIGN_OR_RETURN(setup.context.parameters,
                        spec.executable->program().ResolveParameters(spec.settings));
  TRIB_ASSIGN_OR_RETURN(const int64_t epoch, host.folder != nullptr ? host.folder->Begin() : 0);
  const MemoryBudget::Scope memory(host.memory);
  absl::Status status;
  // The text of a result may pass the memory limit.
  TRIB_RETURN_IF_ERROR(Catch(kFailed, [&] {
    status =
        Job(spec, std::move(arguments), std::move(setup), std::move(fleet), events, host, epoch)
            .Run();
  }));
  if (profile && events.print && status.code() != kRefused) events.print(profile->ToString());
  // A loop that is cancelled fails like any other.
  if (!status.ok() && host.cancelled != nullptr && *host.cancelled)
    return absl::CancelledError("the job was cancelled");
  return status;
}

}  // namespace tributary

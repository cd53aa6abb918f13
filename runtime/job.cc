#include "runtime/job.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "compiler/ir/blocks.h"
#include "executors/json.h"
#include "runtime/attendance.h"
#include "runtime/cohort.h"
#include "runtime/mergeable_context.h"
#include "runtime/state_file.h"
#include "tensor/diagnostics.h"

namespace tributary {
namespace {

constexpr int kAttempts = 3;

absl::Status CheckOptions(const JobOptions& options) {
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
  TRIB_RETURN_IF_ERROR(check("--min-clients", options.min_clients, 0, INT64_MAX));
  return check("--clients", options.clients, 0, kMaxClients);
}

class Job {
 public:
  Job(const JobSpec& spec, Arguments arguments, JobSetup setup, std::unique_ptr<Fleet> fleet,
      const JobEvents& events, const std::atomic<bool>& cancelled)
      : spec_(spec),
        arguments_(std::move(arguments)),
        setup_(std::move(setup)),
        fleet_(std::move(fleet)),
        events_(events),
        cancelled_(cancelled),
        attendance_(spec, arguments_, setup_, *fleet_, events) {}

  absl::Status RunMain() {
    const JobOptions& options = spec_.options;
    if (options.rounds != 1 || options.cohort || options.eval_every) {
      events_.notice(
          "main runs once, on every client; --rounds, --cohort and --eval-every are for a process");
    }
    TRIB_ASSIGN_OR_RETURN(const Outcome outcome, Call(Program::kMain, 0, nullptr));
    return events_.result(ToJson(outcome.result, ResultType(Program::kMain)));
  }

  absl::Status RunProcess() {
    if (spec_.options.eval_every && !program().Find(Program::kEvaluate)) {
      events_.notice("--eval-every does nothing, since the program has no evaluate");
    }
    TRIB_ASSIGN_OR_RETURN(Outcome initial, Call(Program::kInitialize, 0, nullptr));
    state_ = std::move(initial.result);
    // A state that cannot be saved should not cost a whole run to find out.
    TRIB_RETURN_IF_ERROR(
        Annotate(EncodeState(state_, StateType()).status(), "the state cannot be saved"));
    if (spec_.options.rounds == 0) return Report(0, "\"round\": 0");
    for (int64_t round = 1; round <= spec_.options.rounds; ++round) {
      const absl::Status status = RunRound(round);
      if (status.ok()) continue;
      if (has_stepped_) SaveState().IgnoreError();
      return {status.code(), absl::StrCat(status.message(), "\nnote: in round ", round)};
    }
    return absl::OkStatus();
  }

 private:
  struct Outcome {
    PlacedValues result;
    int64_t clients;
    absl::Duration elapsed;
  };

  const Program& program() const { return spec_.executable->program(); }
  const ir::Type& ResultType(std::string_view entry) const {
    return program().Find(entry)->result().type();
  }
  const ir::Type& StateType() const {
    return program().Find(Program::kStep)->parameters()[0].pattern.type();
  }

  absl::StatusOr<Outcome> Call(std::string_view entry, int64_t round, const PlacedValues* state) {
    for (int attempt = 1;; ++attempt) {
      TRIB_RETURN_IF_ERROR(attendance_.Await(cancelled_));
      absl::StatusOr<Outcome> outcome = Attempt(entry, round, state);
      if (!absl::IsUnavailable(outcome.status())) return outcome;
      if (attempt == kAttempts)
        return Failed(outcome.status().message(), ", and gave up after ", kAttempts, " attempts");
      events_.notice(absl::StrCat(outcome.status().message(), "; starting ", entry, " again"));
    }
  }

  absl::StatusOr<Outcome> Attempt(std::string_view entry, int64_t round,
                                  const PlacedValues* state) {
    const absl::Time start = absl::Now();
    std::span<const Participant> cohort = attendance_.roster().ClientsOf(entry);
    const Invocation invocation{++invocations_, std::string(entry), round, std::ssize(cohort)};
    std::vector<Participant> sample;
    if (entry == Program::kStep && spec_.options.cohort) {
      for (const int64_t i :
           SampleCohort(invocation.population, *spec_.options.cohort, spec_.options.seed, round)) {
        sample.push_back(cohort[i]);
      }
      cohort = sample;
    }
    const EntryCall call{*spec_.executable->Find(entry),
                         arguments_.find(entry)->second,
                         state,
                         cohort,
                         attendance_.pool(),
                         spec_.options.subrounds};
    TRIB_ASSIGN_OR_RETURN(PlacedValues result,
                          RunMergeable(call, {setup_.context, invocation, cancelled_}));
    return Outcome{std::move(result), std::ssize(cohort), absl::Now() - start};
  }

  absl::Status RunRound(int64_t round) {
    TRIB_ASSIGN_OR_RETURN(Outcome step, Call(Program::kStep, round, &state_));
    const std::string metrics = ToJson(std::span(step.result).subspan(state_.size()),
                                       ResultType(Program::kStep).elements()[1]);
    step.result.resize(state_.size());
    state_ = std::move(step.result);
    has_stepped_ = true;
    return Report(
        round, absl::StrFormat(R"("round": %d, "seconds": %.6f, "clients": %d, "metrics": %s)",
                               round, absl::ToDoubleSeconds(step.elapsed), step.clients, metrics));
  }

  // Finishes the line of a round, whose `fields` so far are given.
  absl::Status Report(int64_t round, std::string fields) {
    const JobOptions& options = spec_.options;
    const bool is_last = round == options.rounds;
    if (program().Find(Program::kEvaluate) &&
        (is_last || (options.eval_every && round % *options.eval_every == 0))) {
      TRIB_ASSIGN_OR_RETURN(const Outcome evaluation, Call(Program::kEvaluate, round, &state_));
      absl::StrAppend(
          &fields, ", \"evaluation\": ", ToJson(evaluation.result, ResultType(Program::kEvaluate)));
    }
    if (is_last) {
      TRIB_ASSIGN_OR_RETURN(const absl::Cord file, SaveState());
      absl::StrAppend(&fields, ", \"state_sha256\": \"", Sha256(file), "\"");
    }
    return events_.result(absl::StrCat("{", fields, "}"));
  }

  absl::StatusOr<absl::Cord> SaveState() const {
    TRIB_ASSIGN_OR_RETURN(absl::Cord file, EncodeState(state_, StateType()));
    if (events_.state) TRIB_RETURN_IF_ERROR(events_.state(file));
    return file;
  }

  const JobSpec& spec_;
  const Arguments arguments_;
  const JobSetup setup_;
  const std::unique_ptr<Fleet> fleet_;
  const JobEvents& events_;
  const std::atomic<bool>& cancelled_;
  Attendance attendance_;
  int64_t invocations_ = 0;
  PlacedValues state_;
  bool has_stepped_ = false;
};

}  // namespace

absl::Status RunJob(const JobSpec& spec, std::unique_ptr<Fleet> fleet, const JobEvents& events,
                    const std::atomic<bool>& cancelled) {
  TRIB_RETURN_IF_ERROR(CheckOptions(spec.options));
  TRIB_ASSIGN_OR_RETURN(Arguments arguments, BindArguments(spec));
  const Program& program = spec.executable->program();
  const auto profile = spec.options.profile ? std::make_shared<Profile>() : nullptr;
  JobSetup setup{spec.executable,
                 {.seed = spec.options.seed,
                  .print = events.print,
                  .profile = profile,
                  .check_numerics = spec.options.check_numerics},
                 HeldDatasets(arguments)};
  TRIB_ASSIGN_OR_RETURN(setup.context.parameters, program.ResolveParameters(spec.settings));
  Job job(spec, std::move(arguments), std::move(setup), std::move(fleet), events, cancelled);
  const absl::Status status = program.is_process() ? job.RunProcess() : job.RunMain();
  if (profile && events.print && status.code() != kRefused) events.print(profile->ToString());
  return status;
}

}  // namespace tributary

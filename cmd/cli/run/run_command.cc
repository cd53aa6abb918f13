#include "cmd/cli/run/run_command.h"

#include <set>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/error.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "cmd/cli/commands.h"
#include "cmd/cli/program_flags.h"
#include "cmd/flags/device_flags.h"
#include "cmd/flags/strict_values.h"
#include "launch/limits.h"
#include "launch/option_effects.h"
#include "runtime/store/initial_state.h"
#include "runtime/store/replay.h"

namespace tributary {
namespace {

constexpr int64_t kMaxArgumentBytes = int64_t{256} << 20;

// The options on the command line, by the names that the libraries know.
std::set<std::string> GivenOptions(const CLI::App& run) {
  std::set<std::string> given;
  for (const CLI::Option* const option : run.get_options()) {
    if (option->count() > 0)
      given.insert(absl::StrReplaceAll(option->get_single_name(), {{"-", "_"}}));
  }
  return given;
}

absl::Status Run(const CLI::App& run, const RunFlags& flags) {
  if (flags.output.resume && !flags.output.folder && flags.submit.job.empty())
    return Refused("--resume needs the run's --out DIR",
                   flags.server.address ? " or --job ID" : "");
  const std::set<std::string> given = GivenOptions(run);
  TRIB_RETURN_IF_ERROR(CheckOptionsFitPlace(given));
  TRIB_ASSIGN_OR_RETURN(const Catalog catalog, Catalog::FromFlags(flags.data, flags.partition));
  TRIB_ASSIGN_OR_RETURN(JobSpec spec, MakeSpec(flags, catalog));
  if (flags.replay) TRIB_RETURN_IF_ERROR(ReadReplay(*flags.replay, given.contains("rounds"), spec));
  TRIB_RETURN_IF_ERROR(CheckOptionsFitProgram(given, spec));
  if (!flags.server.address) return RunHere(std::move(spec), catalog, flags);
  for (const std::string& flag : flags.data) {
    if (absl::EndsWithIgnoreCase(flag, ".toml")) continue;
    TRIB_RETURN_IF_ERROR(CheckUploadIsTaken(flag.substr(0, flag.find('=')), spec));
  }
  return RunOnServer(std::move(spec), catalog, flags);
}

void AddJobFlags(CLI::App& run, JobOptions& options) {
  run.add_option("--clients", options.clients,
                 "How many clients there are, if no argument or dataset says");
  run.add_option("--rounds", options.rounds, "Rounds of a process")->capture_default_str();
  const auto check_not_share = [](const std::string& text) {
    return text.find_first_of(".%") == std::string::npos
               ? ""
               : "give a number of clients, not a share of them";
  };
  TakeWholeNumber(run.add_option("--cohort", options.cohort,
                                 "How many clients are sampled for each step (default: all)"))
      ->type_name("CLIENTS")
      ->transform(CLI::Validator(check_not_share, ""));
  run.add_option("--eval-every", options.eval_every,
                 "Evaluate every N rounds, as well as after the last");
  run.add_option("--min-clients", options.min_clients,
                 "Wait for this many clients before a round, and accept it with no fewer");
  run.add_option("--min-sites", options.min_sites, "The same for sites")
      ->check(CLI::Range(int64_t{1}, kMaxClients));
  AddSecondsFlag(run, "--round-timeout", options.round_timeout,
                 "How long a round waits for a site, or for a worker of a pool");
  AddSecondsFlag(run, "--wait", options.wait,
                 "How long to wait for a server, workers or clients (default: a minute to start, "
                 "a day after that or with a quorum)");
  run.add_option("--seed", options.seed, "Of every random draw and cohort")->capture_default_str();
  run.add_option("--subrounds", options.subrounds,
                 "Slices of a cohort; the result's bits depend on it")
      ->capture_default_str();
  run.add_option("--maximize", options.maximize,
                 "Keep the state with the highest value of this metric")
      ->type_name("METRIC");
  run.add_option("--minimize", options.minimize, "The same with the lowest")->type_name("METRIC");
  run.add_option("--patience", options.patience,
                 "Stop once that has not improved for this many rounds");
  run.add_flag("--profile", options.profile,
               "Print the time of each op and source line at the end");
  run.add_flag("--check-numerics", options.check_numerics,
               "Stop at the first op that computes a NaN, or whose secret overflows or drifts");
  run.add_option("--epsilon", options.epsilon, "Stop before private results cost more than this");
  run.add_option("--delta", options.delta, "The delta that epsilon is for (default: 1e-5)");
  run.add_option("--fraction-bits", options.fraction_bits, "Of secret floats")
      ->capture_default_str();
}

void AddBufferFlags(CLI::App& run, RunFlags& flags) {
  JobOptions& options = flags.options;
  run.add_option("--buffer", options.buffer,
                 "Run asynchronously: step whenever this many updates have arrived");
  run.add_option("--concurrency", options.concurrency,
                 "How many clients then train at once (default: all)");
  run.add_option(
      "--max-staleness", options.max_staleness,
      "Drop an update after this many steps (default: 20 times the usual, at least 100)");
  run.add_option("--speeds", options.speeds, "How long simulated clients take, on a virtual clock")
      ->type_name("equal|lognormal:SIGMA");
  run.add_option("--replay", flags.replay, "Repeat the arrivals of an asynchronous run")
      ->type_name("DIR");
}

void AddPlaceFlags(CLI::App& run, RunFlags& flags) {
  run.add_option("--threads", flags.local.threads,
                 "Threads here, or in each of --workers (default: the allowed cores)")
      ->check(CLI::Range(1, kMaxThreads));
  run.add_option("--workers", flags.local.workers,
                 "Run on this many worker processes on this machine")
      ->check(CLI::Range(1, kMaxWorkers));
  AddDeviceFlags(run, flags.local.device);
  CLI::Option* const server = flags.server.AddTo(run, "Run on a server's workers");
  server->excludes("--workers");
  run.add_flag("--quick-secure", flags.options.quick_secure,
               "Simulate secure sums without their masks, to the same result")
      ->excludes(server)
      ->excludes("--workers");
  run.add_flag("--detach", flags.detach, "Print the job's id, and leave it running")->needs(server);
  run.add_option("--request-id", flags.submit.request_id, "Commands with the same one make one job")
      ->type_name("TEXT")
      ->needs(server);
  run.add_option("--job", flags.submit.job, "The job for --resume to carry on")
      ->type_name("ID")
      ->needs(server)
      ->needs("--resume");
}

}  // namespace

absl::StatusOr<JobSpec> MakeSpec(const RunFlags& flags, const Catalog& data) {
  TRIB_ASSIGN_OR_RETURN(LoadedProgram loaded, LoadProgram(flags.program, data));
  JobSpec spec{.settings = std::move(loaded.settings), .options = flags.options};
  TRIB_ASSIGN_OR_RETURN(spec.executable, Executable::Create(std::move(loaded.program)));
  TRIB_ASSIGN_OR_RETURN(const auto arguments, ParseAssignments("--arg", flags.arguments));
  for (const auto& [name, text] : arguments) {
    absl::StatusOr<std::string> json =
        text.starts_with('@') ? ReadFile(text.substr(1), kMaxArgumentBytes) : text;
    if (!json.ok()) return Annotate(json.status(), "--arg " + name);
    spec.arguments.emplace(name, *std::move(json));
  }
  if (!flags.init) return spec;
  TRIB_RETURN_IF_ERROR(Annotate(ReadInitialState(*flags.init, spec), "--init"));
  if (spec.initial_state.empty()) return Refused("--init: ", *flags.init, " holds no state");
  return spec;
}

void AddArgumentFlag(CLI::App& command, std::vector<std::string>& arguments) {
  command.add_option("--arg", arguments, "A parameter's value")
      ->type_name("NAME=JSON|NAME=@FILE")
      ->allow_extra_args(false)
      ->take_all();
}

void AddRunCommand(CLI::App& app, Commands& commands) {
  const auto flags = std::make_shared<RunFlags>();
  CLI::App& run =
      *AddCommand(app, "run", "Run a program, and print its results as JSON",
                  "trib run train.py --data data.toml --rounds 50 --cohort 100 --out result");
  commands[&run] = [&run, flags] { return Run(run, *flags); };
  flags->program.AddTo(run);
  // So that a script's defaults can be overridden.
  run.option_defaults()->take_last();
  AddArgumentFlag(run, flags->arguments);
  AddDataFlags(run, flags->data, flags->partition);
  AddJobFlags(run, flags->options);
  AddBufferFlags(run, *flags);
  run.add_option("--out", flags->output.folder,
                 "Keep metrics.jsonl, state.safetensors and report.html there")
      ->type_name("DIR");
  run.add_flag("--resume", flags->output.resume, "Carry on the run in --out, up to --rounds");
  run.add_flag("--tensorboard", flags->output.tensorboard,
               "Also write the metrics there as events for TensorBoard");
  run.add_option("--init", flags->init, "Start from another run's state")->type_name("DIR");
  AddPlaceFlags(run, *flags);
}

}  // namespace tributary

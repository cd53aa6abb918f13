#include "cmd/cli/run/run_command.h"

#include <algorithm>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/match.h"
#include "base/error.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "cmd/cli/commands.h"
#include "cmd/cli/program_file.h"
#include "cmd/flags/strict_values.h"
#include "runtime/store/initial_state.h"

namespace tributary {
namespace {

constexpr int64_t kMaxArgumentBytes = int64_t{256} << 20;
constexpr int kMaxWorkers = 512;

// Refuses the first of `names` that the command line has.
absl::Status RefuseAny(const CLI::App& run, std::initializer_list<const char*> names,
                       std::string_view reason) {
  for (const char* const name : names) {
    if (run.count(name) > 0) return Refused(name, " can have no effect ", reason, "; leave it out");
  }
  return absl::OkStatus();
}

absl::Status CheckFlagsFitPlace(const CLI::App& run, const RunFlags& flags) {
  if (flags.server.address)
    return RefuseAny(run, {"--threads"}, "with --server, since each worker has its own");
  TRIB_RETURN_IF_ERROR(RefuseAny(
      run, {"--tls", "--insecure", "--server-name", "--proxy", "--min-sites"}, "without --server"));
  if (flags.workers) return absl::OkStatus();
  return RefuseAny(run, {"--wait", "--round-timeout"}, "without --server or --workers");
}

absl::Status CheckFlagsFitProgram(const CLI::App& run, const JobSpec& spec) {
  const Program& program = spec.executable->program();
  if (!program.is_process()) {
    constexpr std::string_view kReason = "on a main, which runs once and on every client";
    if (spec.options.rounds != 1) return RefuseAny(run, {"--rounds"}, kReason);
    TRIB_RETURN_IF_ERROR(RefuseAny(run, {"--cohort", "--eval-every"}, kReason));
  }
  if (program.Find(Program::kEvaluate) == nullptr)
    TRIB_RETURN_IF_ERROR(RefuseAny(run, {"--eval-every"}, "on a program without evaluate"));
  if (!program.uses_secrets())
    TRIB_RETURN_IF_ERROR(RefuseAny(run, {"--fraction-bits"}, "on a program without secrets"));
  if (std::ranges::none_of(program.entries(), HasSecureSum))
    TRIB_RETURN_IF_ERROR(RefuseAny(run, {"--quick-secure"}, "on a program without secure sums"));
  if (!spec.executable->datasets().empty()) return absl::OkStatus();
  return RefuseAny(run, {"--data"}, "on a program that takes no dataset");
}

// On a server, the job would take the workers' dataset in place of one whose name is misspelt.
absl::Status CheckUploadsAreTaken(const JobSpec& spec, const RunFlags& flags) {
  for (const std::string& flag : flags.data) {
    if (absl::EndsWithIgnoreCase(flag, ".toml")) continue;
    const std::string name = flag.substr(0, flag.find('='));
    if (std::ranges::count(spec.executable->datasets(), name, &DatasetParameter::name) == 0)
      return Refused("--data ", name, " can have no effect, since the program has no such dataset");
  }
  return absl::OkStatus();
}

absl::Status Run(const CLI::App& run, const RunFlags& flags) {
  if (flags.resume && !flags.out && flags.job.empty())
    return Refused("--resume needs the run's --out DIR",
                   flags.server.address ? " or --job ID" : "");
  TRIB_RETURN_IF_ERROR(CheckFlagsFitPlace(run, flags));
  TRIB_ASSIGN_OR_RETURN(JobSpec spec, MakeSpec(flags));
  TRIB_RETURN_IF_ERROR(CheckFlagsFitProgram(run, spec));
  TRIB_ASSIGN_OR_RETURN(const Catalog catalog, Catalog::FromFlags(flags.data, flags.partition));
  if (!flags.server.address) return RunHere(spec, catalog, flags);
  TRIB_RETURN_IF_ERROR(CheckUploadsAreTaken(spec, flags));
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

void AddPlaceFlags(CLI::App& run, RunFlags& flags) {
  run.add_option("--threads", flags.threads,
                 "Threads here, or in each of --workers (default: the allowed cores)")
      ->check(CLI::Range(1, kMaxThreads));
  run.add_option("--workers", flags.workers, "Run on this many worker processes, on loopback")
      ->check(CLI::Range(1, kMaxWorkers));
  CLI::Option* const server = flags.server.AddTo(run, "Run on a server's workers");
  server->excludes("--workers");
  run.add_flag("--quick-secure", flags.options.quick_secure,
               "Simulate secure sums without their masks, to the same result")
      ->excludes(server)
      ->excludes("--workers");
  run.add_flag("--detach", flags.detach, "Print the job's id, and leave it running")->needs(server);
  run.add_option("--request-id", flags.request_id, "Commands with the same one make one job")
      ->type_name("TEXT")
      ->needs(server);
  run.add_option("--job", flags.job, "The job for --resume to carry on")
      ->type_name("ID")
      ->needs(server)
      ->needs("--resume");
}

}  // namespace

bool HasSecureSum(const ir::Entry& entry) {
  for (size_t stage = 0; stage < entry.stages().size(); ++stage) {
    if (entry.traffic(stage).is_masked) return true;
  }
  return false;
}

absl::StatusOr<JobSpec> MakeSpec(const RunFlags& flags) {
  TRIB_ASSIGN_OR_RETURN(LoadedProgram loaded,
                        LoadProgram(flags.program.file, flags.program.settings));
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
  run.add_option("--out", flags->out, "Keep metrics.jsonl, state.safetensors and report.html there")
      ->type_name("DIR");
  run.add_flag("--resume", flags->resume, "Carry on the run in --out, up to --rounds");
  run.add_option("--init", flags->init, "Start from another run's state")->type_name("DIR");
  AddPlaceFlags(run, *flags);
}

}  // namespace tributary

#include "cmd/run_command.h"

#include <utility>

#include "CLI/CLI.hpp"
#include "base/error.h"
#include "base/files.h"
#include "base/folders.h"
#include "base/status_macros.h"
#include "cmd/commands.h"
#include "cmd/console.h"
#include "cmd/program_file.h"
#include "runtime/run_files.h"
#include "runtime/run_folder.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxArgumentBytes = int64_t{256} << 20;
constexpr int kMaxWorkers = 512;

absl::Status ReadInitialState(const fs::path& path, JobSpec& spec) {
  if (std::error_code ignored; !fs::is_directory(path, ignored)) {
    TRIB_ASSIGN_OR_RETURN(spec.initial_state, ReadFile(path));
    return absl::OkStatus();
  }
  // The database has the checksums, and the clients of a run that was killed. It is left alone
  // while another process has the folder.
  if (FileExists(path / run_files::kDatabase)) {
    if (const auto claim = ClaimedFolder::Claim(path, "another run"); claim.ok()) {
      TRIB_ASSIGN_OR_RETURN(const std::unique_ptr<RunFolder> folder, RunFolder::Open(path));
      TRIB_ASSIGN_OR_RETURN(auto files, folder->Files());
      spec.initial_state = files[run_files::kState];
      spec.initial_clients = files[run_files::kClients];
      return absl::OkStatus();
    }
  }
  if (FileExists(path / run_files::kClients)) {
    TRIB_ASSIGN_OR_RETURN(spec.initial_clients, ReadFile(path / run_files::kClients));
  }
  return ReadInitialState(path / run_files::kState, spec);
}

absl::StatusOr<JobSpec> MakeSpec(const RunFlags& flags) {
  TRIB_ASSIGN_OR_RETURN(LoadedProgram loaded,
                        LoadProgram(flags.program.file, flags.program.settings));
  JobSpec spec{.settings = std::move(loaded.settings), .options = flags.options};
  TRIB_ASSIGN_OR_RETURN(spec.executable, Executable::Create(std::move(loaded.program)));
  TRIB_ASSIGN_OR_RETURN(spec.arguments, ParseAssignments("--arg", flags.arguments));
  for (auto& [name, json] : spec.arguments) {
    if (!json.starts_with('@')) continue;
    absl::StatusOr<std::string> content = ReadFile(json.substr(1), kMaxArgumentBytes);
    if (!content.ok()) return Annotate(content.status(), "--arg " + name);
    json = *std::move(content);
  }
  if (!flags.init) return spec;
  TRIB_RETURN_IF_ERROR(Annotate(ReadInitialState(*flags.init, spec), "--init"));
  if (spec.initial_state.empty()) return Refused("--init: ", *flags.init, " holds no state");
  return spec;
}

absl::Status Run(const RunFlags& flags) {
  if (flags.resume && !flags.out && flags.job.empty())
    return Refused("--resume needs the run's --out DIR",
                   flags.server.address ? " or --job ID" : "");
  if (flags.server.address && flags.threads)
    WriteNotice("--threads does nothing with --server, since each worker has its own");
  if (!flags.server.address && (flags.server.security.tls || !flags.server.proxy.empty()))
    WriteNotice("running on this machine: --tls and --proxy do nothing without --server");
  TRIB_ASSIGN_OR_RETURN(JobSpec spec, MakeSpec(flags));
  TRIB_ASSIGN_OR_RETURN(const Catalog catalog, Catalog::FromFlags(flags.data, flags.partition));
  return flags.server.address ? RunOnServer(std::move(spec), catalog, flags)
                              : RunHere(spec, catalog, flags);
}

void AddJobFlags(CLI::App& run, JobOptions& options) {
  run.add_option("--clients", options.clients,
                 "How many clients there are, if no argument or dataset says");
  run.add_option("--rounds", options.rounds, "Rounds of a process")->capture_default_str();
  run.add_option("--cohort", options.cohort,
                 "How many clients are sampled for each step (default: all)")
      ->check([](const std::string& text) {
        return text.find_first_of(".%") == std::string::npos
                   ? ""
                   : "give a number of clients, not a share of them";
      });
  run.add_option("--eval-every", options.eval_every,
                 "Evaluate every N rounds, as well as after the last");
  run.add_option("--min-clients", options.min_clients,
                 "Wait for this many clients before a round, and accept it with no fewer");
  AddSecondsFlag(run, "--round-timeout", options.round_timeout,
                 "How long a round waits for a site, or for a worker of a pool");
  AddSecondsFlag(run, "--wait", options.wait,
                 "How long to wait for a server, workers or clients (default: a minute to start, "
                 "a day after that or with --min-clients)");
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

void AddRunCommand(CLI::App& app, Commands& commands) {
  const auto flags = std::make_shared<RunFlags>();
  CLI::App& run =
      *AddCommand(app, "run", "Run a program, and print its results as JSON",
                  "trib run train.py --data data.toml --rounds 50 --cohort 100 --out result");
  commands[&run] = [flags] { return Run(*flags); };
  flags->program.AddTo(run);
  // So that a script's defaults can be overridden.
  run.option_defaults()->take_last();
  run.add_option("--arg", flags->arguments, "A parameter's value")
      ->type_name("NAME=JSON|NAME=@FILE")
      ->allow_extra_args(false)
      ->take_all();
  AddDataFlags(run, flags->data, flags->partition);
  AddJobFlags(run, flags->options);
  run.add_option("--out", flags->out, "Keep metrics.jsonl, state.safetensors and report.html there")
      ->type_name("DIR");
  run.add_flag("--resume", flags->resume, "Carry on the run in --out, up to --rounds");
  run.add_option("--init", flags->init, "Start from another run's state")->type_name("DIR");
  AddPlaceFlags(run, *flags);
}

}  // namespace tributary

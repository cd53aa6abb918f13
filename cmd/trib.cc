#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "base/error.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "cmd/command_line.h"
#include "cmd/console.h"
#include "cmd/program_file.h"
#include "cmd/run_command.h"
#include "compiler/encoding.h"
#include "compiler/explain.h"
#include "compiler/source/source.h"

namespace tributary {
namespace {

constexpr int kMaxWorkers = 512;
constexpr double kLongestWait = 1e7;

void AddRunFlags(CLI::App& run, RunFlags& flags) {
  JobOptions& options = flags.options;
  // So that a script's defaults can be overridden.
  run.option_defaults()->take_last();
  run.add_option("--arg", flags.arguments, "A parameter's value")
      ->type_name("NAME=JSON|NAME=@FILE")
      ->allow_extra_args(false)
      ->take_all();
  AddDataFlags(run, flags.data, flags.partition);
  run.add_option("--clients", options.clients,
                 "How many clients there are, if no argument or dataset says");
  run.add_option("--rounds", options.rounds, "Rounds of a process")->capture_default_str();
  run.add_option("--cohort", options.cohort, "Clients sampled for each step (default: all)");
  run.add_option("--eval-every", options.eval_every,
                 "Evaluate every N rounds, as well as after the last");
  run.add_option("--min-clients", options.min_clients, "Wait for this many clients before a round");
  run.add_option("--seed", options.seed, "Of every random draw and cohort")->capture_default_str();
  run.add_option("--subrounds", options.subrounds,
                 "Slices of a cohort; the result's bits depend on it")
      ->capture_default_str();
  run.add_option("--threads", flags.threads,
                 "Threads here, or in each of --workers (default: the allowed cores)")
      ->check(CLI::Range(1, kMaxThreads));
  run.add_option("--out", flags.out, "Write metrics.jsonl and state.safetensors there")
      ->type_name("DIR");
  run.add_flag("--profile", options.profile,
               "Print the time of each op and source line at the end");
  run.add_flag("--check-numerics", options.check_numerics,
               "Stop at the first op that computes a NaN");
  CLI::Option* const workers =
      run.add_option("--workers", flags.workers, "Run on this many worker processes, on loopback")
          ->check(CLI::Range(1, kMaxWorkers));
  run.add_option("--server", flags.server, "Run on a server's workers")
      ->type_name("ADDR")
      ->excludes(workers);
  AddInsecureFlag(run, flags.insecure);
  run.add_option_function<double>(
         "--wait", [&options](double seconds) { options.wait = absl::Seconds(seconds); },
         "Seconds to wait for a server, workers or clients (default: 60)")
      ->check(CLI::Range(0.0, kLongestWait));
}

std::string Signatures(const Program& program) {
  std::string text;
  for (const auto& [name, type] : program.computations())
    absl::StrAppend(&text, name, ": ", type, "\n");
  return text;
}

int Trib(int argc, char** argv) {
  CLI::App app("Compiles and runs federated programs.", "trib");
  app.require_subcommand(1);
  std::string file;
  std::vector<std::string> settings;
  const auto add_command = [&](const char* name, const char* summary) {
    CLI::App* const command = app.add_subcommand(name, summary);
    command->add_option("FILE", file, "A program: Python source, or a compiled .pb")->required();
    command->add_option("--set", settings, "Override a tb.param")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false);
    return command;
  };
  const CLI::App* const check = add_command("check", "Print the type of each computation");
  CLI::App* const compile = add_command("compile", "Write the compiled program");
  std::string output;
  compile->add_option("-o,--output", output, "Where to write it")->type_name("OUT.pb")->required();
  CLI::App* const explain =
      add_command("explain", "Print the stages, and all that leaves a client or the server");
  bool as_source = false;
  explain->add_flag("--source", as_source,
                    "Print the compiled program instead, derivatives included, as a program");
  CLI::App* const run = add_command("run", "Run a program, and print its results as JSON");
  RunFlags flags;
  AddRunFlags(*run, flags);

  return Main(app, argc, argv, [&]() -> absl::Status {
    if (run->parsed()) return RunCommand(file, settings, flags);
    TRIB_ASSIGN_OR_RETURN(const LoadedProgram loaded, LoadProgram(file, settings));
    if (check->parsed()) return WriteOutput(Signatures(loaded.program));
    if (as_source) {
      TRIB_ASSIGN_OR_RETURN(const std::string source, ToSource(loaded.program));
      return WriteOutput(source);
    }
    if (explain->parsed()) return WriteOutput(Explain(loaded.program));
    if (!loaded.settings.empty())
      return Refused("--set cannot change a compiled program; give it to trib run");
    if (output.ends_with(".py"))
      return Refused("-o ", output, " would replace source with a compiled program; name it .pb");
    const absl::Status written = ReplaceFile(output, absl::Cord(EncodeProgram(loaded.program)));
    return written.ok() ? written : Refused(written.message());
  });
}

}  // namespace
}  // namespace tributary

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws there only on a wrong declaration.
int main(int argc, char** argv) { return tributary::Trib(argc, argv); }

#include <memory>
#include <string>

#include "CLI/CLI.hpp"
#include "base/error.h"
#include "base/status_macros.h"
#include "cmd/cli/commands.h"
#include "cmd/cli/console.h"
#include "cmd/cli/program_flags.h"
#include "cmd/cli/rehearsal_command.h"
#include "compiler/explain.h"
#include "compiler/source/source.h"
#include "executors/joint/forecast.h"

namespace tributary {
namespace {

struct Flags {
  ProgramFlags program;
  std::vector<std::string> data;
  std::string output;
  bool as_source = false;
};

absl::Status Check(const LoadedProgram& loaded, const Flags& /*flags*/) {
  std::string text;
  for (const auto& [name, type] : loaded.program.computations())
    absl::StrAppend(&text, name, ": ", type, "\n");
  return WriteOutput(text);
}

absl::Status Save(const LoadedProgram& loaded, const Flags& flags) {
  if (!loaded.settings.empty())
    return Refused("--set cannot change a compiled program; give it to trib run");
  return SaveProgram(loaded.program, flags.output, flags.program.file);
}

absl::Status Describe(const LoadedProgram& loaded, const Flags& flags) {
  if (!flags.as_source) return WriteOutput(Explain(loaded.program, ForecastTraffic));
  TRIB_ASSIGN_OR_RETURN(const std::string source, ToSource(loaded.program));
  return WriteOutput(source);
}

}  // namespace

void AddProgramCommands(CLI::App& app, Commands& commands) {
  const auto flags = std::make_shared<Flags>();
  const auto add = [&](const char* name, const char* summary, const char* example, auto* act) {
    CLI::App* const command = AddCommand(app, name, summary, example);
    flags->program.AddTo(*command);
    commands[command] = [flags, act]() -> absl::Status {
      TRIB_ASSIGN_OR_RETURN(const Catalog data, Catalog::FromFlags(flags->data, ""));
      TRIB_ASSIGN_OR_RETURN(const LoadedProgram loaded, LoadProgram(flags->program, data));
      return act(loaded, *flags);
    };
    return command;
  };
  CLI::App* const check =
      add("check", "Print the type of each computation", "trib check train.py", Check);
  CLI::App* const compile =
      add("compile", "Write the compiled program", "trib compile train.py -o train.pb", Save);
  compile->add_option("-o,--output", flags->output, "Where to write it")
      ->type_name("OUT.pb")
      ->required();
  for (CLI::App* const command : {check, compile}) {
    command
        ->add_option("--data", flags->data,
                     "Datasets, for the types of rows that the program leaves out")
        ->type_name("FILE.toml|NAME=PATH")
        ->allow_extra_args(false)
        ->take_all();
  }
  CLI::App* const explain =
      add("explain", "Print the digest, the stages, and all that leaves a client or the server",
          "trib explain train.py --set rate=0.1", Describe);
  explain->add_flag("--source", flags->as_source,
                    "Print the compiled program instead, derivatives included, as a program");
  const auto rehearsal = std::make_shared<RehearsalFlags>();
  rehearsal->AddTo(*explain);
  explain->get_option("--source")->excludes("--data");
  commands[explain] = [flags, rehearsal, describe = commands[explain]] {
    return rehearsal->run.data.empty() ? describe() : ExplainOnRows(flags->program, *rehearsal);
  };
}

}  // namespace tributary

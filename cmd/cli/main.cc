#include "CLI/CLI.hpp"
#include "base/log.h"
#include "cmd/cli/commands.h"

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws there only on a wrong declaration.
int main(int argc, char** argv) {
  CLI::App app("Compiles and runs federated programs.", "trib");
  app.require_subcommand(1);
  tributary::AddExample(app, "trib run train.py --data data.toml --rounds 50");
  tributary::Commands commands;
  tributary::AddProgramCommands(app, commands);
  tributary::AddRunCommand(app, commands);
  tributary::AddDataCommand(app, commands);
  tributary::AddDevicesCommand(app, commands);
  tributary::AddModelCommands(app, commands);
  tributary::AddReportCommand(app, commands);
  tributary::AddPrivacyCommand(app, commands);
  tributary::AddJobCommands(app, commands);
  tributary::AddSiteCommands(app, commands);
  tributary::AddCertCommands(app, commands);
  tributary::SetLogLevel(tributary::LogLevel::kWarning);
  return tributary::Main(app, argc, argv, [&] {
    const CLI::App* chosen = &app;
    while (!commands.contains(chosen)) chosen = chosen->get_subcommands().front();
    return commands.at(chosen)();
  });
}

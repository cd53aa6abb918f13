#ifndef TRIBUTARY_CMD_CLI_COMMANDS_H_
#define TRIBUTARY_CMD_CLI_COMMANDS_H_

#include <functional>
#include <map>

#include "absl/status/status.h"
#include "cmd/flags/command_line.h"

// Each family of `trib`'s subcommands adds them to the application, with what they do.
namespace tributary {

using Commands = std::map<const CLI::App*, std::function<absl::Status()>>;

// check, compile and explain.
void AddProgramCommands(CLI::App& app, Commands& commands);
void AddRunCommand(CLI::App& app, Commands& commands);
// jobs, logs, cancel, fetch, delete and workers.
void AddJobCommands(CLI::App& app, Commands& commands);
void AddDataCommand(CLI::App& app, Commands& commands);
void AddDevicesCommand(CLI::App& app, Commands& commands);
// model and export.
void AddModelCommands(CLI::App& app, Commands& commands);
void AddPrivacyCommand(CLI::App& app, Commands& commands);
void AddReportCommand(CLI::App& app, Commands& commands);
void AddSiteCommands(CLI::App& app, Commands& commands);
void AddCertCommands(CLI::App& app, Commands& commands);

}  // namespace tributary

#endif  // TRIBUTARY_CMD_CLI_COMMANDS_H_

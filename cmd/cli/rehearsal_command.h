#ifndef TRIBUTARY_CMD_CLI_REHEARSAL_COMMAND_H_
#define TRIBUTARY_CMD_CLI_REHEARSAL_COMMAND_H_

#include "absl/status/status.h"
#include "cmd/cli/run/run_command.h"
#include "site/policy.h"

namespace tributary {

// The flags with which `trib explain` rehearses a program on a site's rows.
struct RehearsalFlags {
  void AddTo(CLI::App& explain);

  RunFlags run;
  PolicySource policy;
};

// Prints what `trib explain` does, and then the values that would leave the site.
absl::Status ExplainOnRows(const ProgramFlags& program, const RehearsalFlags& flags);

}  // namespace tributary

#endif  // TRIBUTARY_CMD_CLI_REHEARSAL_COMMAND_H_

#include <memory>

#include "CLI/CLI.hpp"
#include "absl/strings/str_format.h"
#include "base/byte_count.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "cmd/cli/commands.h"
#include "cmd/cli/console.h"
#include "cmd/flags/command_line.h"
#include "executors/cuda/driver/card.h"
#include "executors/cuda/self_check.h"

namespace tributary {
namespace {

// Prints a line for each check as it ends, and adds the failures to `failed`.
absl::Status CheckCard(int index, int& failed) {
  TRIB_ASSIGN_OR_RETURN(cuda::Card* const card, cuda::Card::Open(index));
  for (const cuda::KernelCheck& check : cuda::KernelChecks()) {
    const absl::Status status = check.Run(*card);
    failed += !status.ok();
    TRIB_RETURN_IF_ERROR(WriteOutput(
        absl::StrFormat("  %-36s %s\n", check.name,
                        status.ok() ? "ok" : absl::StrCat("FAILED: ", status.message()))));
  }
  return absl::OkStatus();
}

absl::Status ListDevices(bool checks) {
  const absl::StatusOr<std::vector<cuda::CardInfo>> cards = cuda::ListCards();
  if (!cards.ok() && checks) return cards.status();
  if (!cards.ok())
    return WriteOutput(absl::StrCat("No GPU can be used.\n", cards.status().message(), "\n"));
  int failed = 0;
  for (int index = 0; index < std::ssize(*cards); ++index) {
    const cuda::CardInfo& card = (*cards)[index];
    TRIB_RETURN_IF_ERROR(
        WriteOutput(absl::StrCat("cuda:", index, "  ", card.kind, ", ", FormatBytes(card.memory),
                                 ", a driver for CUDA ", card.driver, "\n")));
    if (checks) TRIB_RETURN_IF_ERROR(CheckCard(index, failed));
  }
  return failed == 0 ? absl::OkStatus() : Failed(Count(failed, "check"), " failed");
}

}  // namespace

void AddDevicesCommand(CLI::App& app, Commands& commands) {
  const auto checks = std::make_shared<bool>();
  CLI::App& devices = *AddCommand(app, "devices", "List the GPUs here, or say why there is none",
                                  "trib devices --check");
  devices.add_flag("--check", *checks, "Compare each kernel with the CPU's");
  commands[&devices] = [checks] { return ListDevices(*checks); };
}

}  // namespace tributary

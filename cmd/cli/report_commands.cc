#include <memory>
#include <string>

#include "CLI/CLI.hpp"
#include "base/status_macros.h"
#include "cmd/cli/commands.h"
#include "cmd/cli/console.h"
#include "cmd/cli/output_file.h"
#include "report/page.h"
#include "runtime/store/run_files.h"

namespace tributary {
namespace {

struct Flags {
  std::vector<std::filesystem::path> runs;
  std::string output = "report.html";
};

// The page of one run may take the place of the one that the run itself writes.
bool IsOwnReport(const Flags& flags) {
  const auto resolved = [](const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path), ignored);
  };
  return flags.runs.size() == 1 &&
         resolved(flags.output) == resolved(flags.runs[0]) / run_files::kReport;
}

absl::Status Write(const Flags& flags) {
  TRIB_ASSIGN_OR_RETURN(std::string page, RenderReport(flags.runs));
  if (!IsOwnReport(flags)) TRIB_RETURN_IF_ERROR(CheckNotOfRun(flags.output));
  TRIB_RETURN_IF_ERROR(WriteOutputFile(flags.output, std::move(page), {"a report", IsReport}));
  WriteNotice("wrote " + flags.output);
  return absl::OkStatus();
}

}  // namespace

void AddReportCommand(CLI::App& app, Commands& commands) {
  const auto flags = std::make_shared<Flags>();
  CLI::App* const command = AddCommand(app, "report", "Write one page that compares runs",
                                       "trib report fedavg fedprox -o both.html");
  command->add_option("DIR", flags->runs, "The --out folder of each")->required();
  command->add_option("-o,--output", flags->output, "Where to write it")
      ->type_name("OUT.html")
      ->capture_default_str();
  commands[command] = [flags] { return Write(*flags); };
}

}  // namespace tributary

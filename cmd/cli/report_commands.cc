#include <memory>
#include <string>

#include "CLI/CLI.hpp"
#include "base/status_macros.h"
#include "cmd/cli/commands.h"
#include "cmd/cli/console.h"
#include "launch/output_file.h"
#include "launch/report_file.h"
#include "report/figure.h"
#include "runtime/store/run_files.h"

namespace tributary {
namespace {

struct Flags {
  std::vector<std::filesystem::path> runs;
  std::string output = "report.html";
  std::string metric;
  std::string across = "rounds";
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
  std::vector<report::Record> records;
  for (const std::filesystem::path& folder : flags.runs) {
    TRIB_ASSIGN_OR_RETURN(records.emplace_back(), report::Record::Read(folder));
  }
  TRIB_ASSIGN_OR_RETURN(const report::Across across, report::AcrossFor(records, flags.across));
  if (!IsOwnReport(flags)) TRIB_RETURN_IF_ERROR(CheckNotOfRun(flags.output));
  TRIB_RETURN_IF_ERROR(SaveReport(records, flags.output, flags.metric, across));
  WriteNotice("wrote " + flags.output);
  return absl::OkStatus();
}

}  // namespace

void AddReportCommand(CLI::App& app, Commands& commands) {
  const auto flags = std::make_shared<Flags>();
  CLI::App* const command =
      AddCommand(app, "report", "Write a page, a figure or a table that compares runs",
                 "trib report fedavg fedprox -o both.html");
  command->add_option("DIR", flags->runs, "The --out folder of each")->required();
  command->add_option("-o,--output", flags->output, "Where to write it")
      ->type_name("OUT.html|OUT.svg|OUT.csv")
      ->capture_default_str();
  command
      ->add_option("--metric", flags->metric,
                   "The one that a figure or a table shows, or a part of the result")
      ->type_name("METRIC");
  command->add_option("--x-axis", flags->across, "What the charts are drawn against")
      ->type_name("rounds|seconds|bytes|simulated_time")
      ->capture_default_str();
  commands[command] = [flags] { return Write(*flags); };
}

}  // namespace tributary

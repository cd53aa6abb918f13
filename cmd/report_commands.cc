#include <memory>
#include <string>

#include "CLI/CLI.hpp"
#include "base/error.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "cmd/commands.h"
#include "cmd/console.h"
#include "report/page.h"

namespace tributary {
namespace {

struct Flags {
  std::vector<std::filesystem::path> runs;
  std::string output = "report.html";
};

absl::Status Write(const Flags& flags) {
  TRIB_ASSIGN_OR_RETURN(std::string page, RenderReport(flags.runs));
  const absl::Status written = ReplaceFile(flags.output, absl::Cord(std::move(page)));
  if (!written.ok()) return Refused(written.message());
  WriteNotice("wrote " + flags.output);
  return written;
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

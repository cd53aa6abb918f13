#include "launch/report_file.h"

#include <utility>

#include "absl/strings/match.h"
#include "base/error.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "launch/output_file.h"
#include "report/figure.h"
#include "report/page.h"

namespace tributary {

absl::Status SaveReport(const std::vector<report::Record>& runs, const std::filesystem::path& path,
                        const std::string& metric, report::Across across) {
  const auto ends_in = [&path](const char* ending) {
    return absl::EndsWithIgnoreCase(path.string(), ending);
  };
  if (ends_in(".svg")) {
    TRIB_ASSIGN_OR_RETURN(std::string figure, report::RenderSvg(runs, metric, across));
    return WriteOutputFile(path, std::move(figure), {"a figure of runs", report::IsDrawing});
  }
  if (ends_in(".csv")) {
    TRIB_ASSIGN_OR_RETURN(std::string table, report::RenderCsv(runs, metric));
    return WriteOutputFile(path, std::move(table), {"a table of runs", report::IsCsvOfRuns});
  }
  if (ends_in(".png") || ends_in(".pdf") || ends_in(".jpg") || !metric.empty())
    return Refused(Option("output", path.string()),
                   ": a figure is saved as .svg, and its numbers as .csv");
  return WriteOutputFile(path, report::RenderPage(runs, across), {"a report", report::IsPage});
}

}  // namespace tributary

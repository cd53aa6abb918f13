#include "launch/report_file.h"

#include <utility>

#include "absl/strings/match.h"
#include "base/error.h"
#include "base/files.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "launch/output_file.h"
#include "report/figure.h"
#include "report/page.h"
#include "report/xgboost.h"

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
    TRIB_ASSIGN_OR_RETURN(const report::Table table, report::FindTable(runs, metric));
    const auto has_its_header = [&table](const std::filesystem::path& file) {
      return ReadFile(file).value_or("").starts_with(report::AsCsv({table.header}));
    };
    return WriteOutputFile(path, report::AsCsv(table), {"a table of runs", has_its_header});
  }
  if (ends_in(".png") || ends_in(".pdf") || ends_in(".jpg") || !metric.empty())
    return Refused(Option("output", path.string()),
                   ": a figure is saved as .svg, and its numbers as .csv");
  return WriteOutputFile(path, report::RenderPage(runs, across), {"a report", report::IsPage});
}

absl::Status SaveTrees(const report::Record& run, const std::filesystem::path& path,
                       const std::string& part) {
  TRIB_RETURN_IF_ERROR(CheckNotOfRun(path));
  if (path.extension() != ".json")
    return Refused(path.string(), " must end in .json, by which XGBoost knows the format");
  TRIB_ASSIGN_OR_RETURN(std::string model, report::RenderXgboost(run, part));
  return WriteOutputFile(path, std::move(model), {"an export of trees", report::IsXgboostExport});
}

}  // namespace tributary

#ifndef TRIBUTARY_LAUNCH_REPORT_FILE_H_
#define TRIBUTARY_LAUNCH_REPORT_FILE_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "report/chart.h"

namespace tributary {

// Writes the runs as a figure if the name ends in .svg, as a table for .csv, and otherwise as a
// page. report/figure.h says what `metric` is. It follows the rules of output_file.h.
absl::Status SaveReport(const std::vector<report::Record>& runs, const std::filesystem::path& path,
                        const std::string& metric, report::Across across);

// Writes the boosted trees at `part` of the run's result, or its only ones, as an XGBoost model.
absl::Status SaveTrees(const report::Record& run, const std::filesystem::path& path,
                       const std::string& part);

}  // namespace tributary

#endif  // TRIBUTARY_LAUNCH_REPORT_FILE_H_

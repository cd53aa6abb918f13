#ifndef TRIBUTARY_REPORT_XGBOOST_H_
#define TRIBUTARY_REPORT_XGBOOST_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "report/record.h"

namespace tributary::report {

// Returns the boosted trees at `path` of a run's result in XGBoost's JSON format. An empty path
// stands for the only ones.
absl::StatusOr<std::string> RenderXgboost(const Record& run, const std::string& path);

bool IsXgboostExport(const std::filesystem::path& file);

}  // namespace tributary::report

#endif  // TRIBUTARY_REPORT_XGBOOST_H_

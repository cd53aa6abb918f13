#ifndef TRIBUTARY_REPORT_FIGURE_H_
#define TRIBUTARY_REPORT_FIGURE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "report/chart.h"

// One metric of several runs, for a paper. `metric` is a path such as "metrics.loss", or a name
// that is looked up in the evaluation and then in the metrics of the step. It may also be the
// path of an exhibit of one run.
namespace tributary::report {

// Refuses a metric that no run has, and lists those that they have.
absl::StatusOr<std::string> RenderSvg(const std::vector<Record>& records, const std::string& metric,
                                      Across across);

// The numbers behind the chart. If `metric` is empty, the table has all metrics.
absl::StatusOr<Table> FindTable(const std::vector<Record>& records, const std::string& metric);

// Reads the name of an axis, and refuses one that a run does not have.
absl::StatusOr<Across> AcrossFor(const std::vector<Record>& records, std::string_view name);

}  // namespace tributary::report

#endif  // TRIBUTARY_REPORT_FIGURE_H_

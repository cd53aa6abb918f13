#include "report/figure.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/error.h"
#include "base/files.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "report/experiment.h"
#include "tensor/storage/format.h"

namespace tributary::report {
namespace {

constexpr std::string_view kHeader = "run,metric,round,seconds,bytes,seeds,mean,deviation\n";

std::vector<std::string> CurvePaths(const std::vector<Record>& records) {
  std::vector<std::string> paths;
  for (const Record& record : records) {
    for (const std::string& path : record.paths) {
      if (record.curves.contains(path) && std::ranges::count(paths, path) == 0)
        paths.push_back(path);
    }
  }
  return paths;
}

absl::StatusOr<std::string> FindPath(const std::vector<Record>& records,
                                     const std::string& metric) {
  const std::vector<std::string> paths = CurvePaths(records);
  if (paths.empty()) return Refused("there is no curve to draw, since no run has rounds");
  for (const char* const part : {"", "evaluation.", "metrics."}) {
    if (std::ranges::count(paths, part + metric) > 0) return part + metric;
  }
  const std::string known = "; the runs have " + absl::StrJoin(paths, ", ");
  if (metric.empty())
    return Refused("a figure shows one metric, so give ", Option("metric"), known);
  return Refused("no run has the metric '", metric, "'", known);
}

std::string TextCell(std::string_view text) {
  return absl::StrCat("\"", absl::StrReplaceAll(AsSpreadsheetText(text), {{"\"", "\"\""}}), "\"");
}

std::string NumberCell(double value) { return std::isfinite(value) ? FloatRepr(value) : ""; }

}  // namespace

absl::StatusOr<std::string> RenderSvg(const std::vector<Record>& records, const std::string& metric,
                                      Across across) {
  TRIB_ASSIGN_OR_RETURN(const std::string path, FindPath(records, metric));
  const std::vector<Experiment> experiments = GroupBySeed(records);
  std::vector<std::string> names;
  names.reserve(experiments.size());
  for (const Experiment& experiment : experiments) names.push_back(experiment.name);
  Chart chart = CurveChart(experiments, path, across);
  if (path.starts_with("metrics.")) chart.title += " in training";
  return DrawAlone(chart, names);
}

absl::StatusOr<std::string> RenderCsv(const std::vector<Record>& records,
                                      const std::string& metric) {
  std::vector<std::string> paths = CurvePaths(records);
  if (!metric.empty() || paths.empty()) {
    TRIB_ASSIGN_OR_RETURN(const std::string path, FindPath(records, metric));
    paths = {path};
  }
  std::string table(kHeader);
  for (const Experiment& experiment : GroupBySeed(records)) {
    for (const std::string& path : paths) {
      for (const auto& [round, cost, mean, deviation] : experiment.Summarise(path)) {
        absl::StrAppend(&table, TextCell(experiment.name), ",", TextCell(path), ",",
                        FormatNumber(round), ",", NumberCell(cost.seconds), ",",
                        FormatNumber(std::round(cost.bytes)), ",", experiment.runs.size(), ",",
                        NumberCell(mean), ",", NumberCell(deviation), "\n");
      }
    }
  }
  return table;
}

bool IsCsvOfRuns(const std::filesystem::path& file) {
  return ReadFile(file).value_or("").starts_with(kHeader);
}

}  // namespace tributary::report

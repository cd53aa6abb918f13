#include "report/figure.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "report/experiment.h"

namespace tributary::report {
namespace {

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
  for (const char* const part : {"", "evaluation.", "metrics."}) {
    if (std::ranges::count(paths, part + metric) > 0) return part + metric;
  }
  const std::string known = "; the runs have " + absl::StrJoin(paths, ", ");
  if (metric.empty())
    return Refused("a figure shows one metric, so give ", Option("metric"), known);
  return Refused("no run has the metric '", metric, "'", known);
}

// Runs without rounds have only exhibits. In other runs, one is found by its exact path.
bool AsksForExhibit(const std::vector<Record>& records, const std::string& metric) {
  return CurvePaths(records).empty() ||
         (records.size() == 1 &&
          std::ranges::count(records[0].exhibits, metric, &Exhibit::path) > 0);
}

absl::StatusOr<const Exhibit*> FindExhibit(const std::vector<Record>& records,
                                           const std::string& path, bool needs_drawing) {
  const char* const kind = needs_drawing ? "figure" : "table";
  if (records.size() != 1)
    return Refused("no run has rounds, and a ", kind, " of a result is of one run");
  std::vector<std::string> paths;
  const Exhibit* found = nullptr;
  for (const Exhibit& exhibit : records[0].exhibits) {
    if (needs_drawing && !exhibit.drawing) continue;
    if (exhibit.path == path) return &exhibit;
    if (exhibit.path == "Sites") continue;
    paths.push_back(exhibit.path);
    found = &exhibit;
  }
  if (paths.empty()) return Refused("the run has no rounds, and its result has no ", kind);
  if (path.empty() && paths.size() == 1) return found;
  return Refused(path.empty() ? absl::StrCat("give ", Option("metric"), " to choose a ", kind)
                              : absl::StrCat("the result has no ", kind, " '", path, "'"),
                 "; it has ", absl::StrJoin(paths, ", "));
}

}  // namespace

absl::StatusOr<std::string> RenderSvg(const std::vector<Record>& records, const std::string& metric,
                                      Across across) {
  if (AsksForExhibit(records, metric)) {
    TRIB_ASSIGN_OR_RETURN(const Exhibit* const exhibit, FindExhibit(records, metric, true));
    return AsFile(*exhibit->drawing, exhibit->path, exhibit->caption);
  }
  TRIB_ASSIGN_OR_RETURN(const std::string path, FindPath(records, metric));
  const std::vector<Experiment> experiments = GroupBySeed(records);
  std::vector<std::string> names;
  names.reserve(experiments.size());
  for (const Experiment& experiment : experiments) names.push_back(experiment.name);
  Chart chart = CurveChart(experiments, path, across);
  if (path.starts_with("metrics.")) chart.title += " in training";
  return DrawAlone(chart, names);
}

absl::StatusOr<Table> FindTable(const std::vector<Record>& records, const std::string& metric) {
  if (AsksForExhibit(records, metric)) {
    TRIB_ASSIGN_OR_RETURN(const Exhibit* const exhibit, FindExhibit(records, metric, false));
    return exhibit->table;
  }
  std::vector<std::string> paths = CurvePaths(records);
  if (!metric.empty()) {
    TRIB_ASSIGN_OR_RETURN(const std::string path, FindPath(records, metric));
    paths = {path};
  }
  Table table{{"run", "metric", "round", "seconds", "bytes", "seeds", "mean", "deviation"}};
  for (const Experiment& experiment : GroupBySeed(records)) {
    for (const std::string& path : paths) {
      for (const auto& [round, cost, mean, deviation] : experiment.Summarise(path)) {
        table.rows.push_back({experiment.name, path, std::lround(round), cost.seconds,
                              std::lround(cost.bytes), std::ssize(experiment.runs), mean,
                              deviation});
      }
    }
  }
  return table;
}

absl::StatusOr<Across> AcrossFor(const std::vector<Record>& records, std::string_view name) {
  TRIB_ASSIGN_OR_RETURN(const Across across, ParseAcross(name));
  for (const Record& run : records) {
    if (across != Across::kSimulatedTime || run.costs.empty() ||
        !std::isnan(run.costs.rbegin()->second.simulated_time))
      continue;
    return Refused(run.name, " has no simulated time; only a simulation with ", Option("speeds"),
                   " or ", Option("buffer"), " has one");
  }
  return across;
}

}  // namespace tributary::report

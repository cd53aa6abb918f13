#include "report/experiment.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace tributary::report {
namespace {

constexpr size_t kMostNamed = 3;

std::string NameOf(const std::vector<const Record*>& runs) {
  std::vector<std::string> names;
  for (const Record* const run : runs) {
    if (std::ranges::count(names, run->name) == 0) names.push_back(run->name);
  }
  const std::string listed = names.size() > kMostNamed
                                 ? absl::StrCat(names.front(), " to ", names.back())
                                 : absl::StrJoin(names, ", ");
  return runs.size() == 1 ? listed : absl::StrCat(listed, " (", runs.size(), " seeds)");
}

// The deviation across clients in each of those rounds, or nothing if the run does not have it.
std::vector<double> AcrossClients(const Experiment& experiment, const std::string& path,
                                  size_t rounds) {
  std::vector<double> deviations;
  for (const Summary& each : experiment.Summarise(absl::StrCat(path, kDeviation)))
    deviations.push_back(each.mean);
  return deviations.size() == rounds ? deviations : std::vector<double>();
}

}  // namespace

std::vector<Summary> Experiment::Summarise(const std::string& path) const {
  std::map<double, std::vector<double>> by_round;
  for (const Record* const run : runs) {
    const auto curve = run->curves.find(path);
    if (curve == run->curves.end()) return {};
    for (const auto& [round, value] : curve->second) by_round[round].push_back(value);
  }
  const auto count = static_cast<double>(runs.size());
  std::vector<Summary> summaries;
  for (const auto& [round, values] : by_round) {
    if (values.size() != runs.size()) continue;
    Summary& summary = summaries.emplace_back(round, Cost(), 0, 0);
    for (size_t i = 0; i < runs.size(); ++i) {
      summary.cost.seconds += runs[i]->costs.at(round).seconds / count;
      summary.cost.bytes += runs[i]->costs.at(round).bytes / count;
      summary.cost.simulated_time += runs[i]->costs.at(round).simulated_time / count;
      summary.mean += values[i] / count;
    }
    double squares = 0;
    for (const double value : values) squares += (value - summary.mean) * (value - summary.mean);
    summary.deviation = runs.size() > 1 ? std::sqrt(squares / (count - 1)) : NAN;
  }
  return summaries;
}

std::vector<Experiment> GroupBySeed(const std::vector<Record>& records) {
  std::vector<Experiment> experiments;
  for (const Record& record : records) {
    const auto same = std::ranges::find_if(experiments, [&](const Experiment& known) {
      return !record.experiment.empty() && known.runs[0]->experiment == record.experiment &&
             std::ranges::count(known.runs, record.seed, &Record::seed) == 0;
    });
    (same == experiments.end() ? experiments.emplace_back() : *same).runs.push_back(&record);
  }
  for (Experiment& experiment : experiments) experiment.name = NameOf(experiment.runs);
  return experiments;
}

double PlaceOf(const Summary& summary, Across across) {
  if (across == Across::kRounds) return summary.round;
  if (across == Across::kSimulatedTime) return summary.cost.simulated_time;
  return across == Across::kSeconds ? summary.cost.seconds : summary.cost.bytes;
}

Chart CurveChart(const std::vector<Experiment>& experiments, const std::string& path,
                 Across across) {
  Chart chart{.title = path.substr(path.find('.') + 1), .across = across};
  const bool has_seeds =
      std::ranges::any_of(experiments, [](const Experiment& each) { return each.runs.size() > 1; });
  for (size_t i = 0; i < experiments.size(); ++i) {
    const std::vector<Summary> summaries = experiments[i].Summarise(path);
    if (summaries.empty()) continue;
    Series& series = chart.series.emplace_back(i);
    std::vector<double> widths;
    for (const Summary& summary : summaries) {
      series.line.push_back({PlaceOf(summary, across), summary.mean});
      if (experiments[i].runs.size() > 1) widths.push_back(summary.deviation);
    }
    if (!has_seeds) widths = AcrossClients(experiments[i], path, summaries.size());
    if (widths.empty()) continue;
    chart.caption = has_seeds ? "mean; shaded: one deviation across seeds"
                              : "shaded: one deviation across clients";
    Band& band = series.bands.emplace_back(series.line, series.line);
    for (size_t point = 0; point < widths.size(); ++point) {
      band.low[point].value -= widths[point];
      band.high[point].value += widths[point];
    }
  }
  chart.is_in_bytes = path.starts_with("bytes");
  chart.is_from_zero = chart.is_in_bytes || path == "seconds" || path.starts_with("privacy");
  if (chart.is_in_bytes) {
    chart.title = absl::StrReplaceAll(path, {{".each_client.down", " to each client"},
                                             {".each_client.up", " from each client"},
                                             {".", " "},
                                             {"_", " "}});
  }
  return chart;
}

}  // namespace tributary::report

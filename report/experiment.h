#ifndef TRIBUTARY_REPORT_EXPERIMENT_H_
#define TRIBUTARY_REPORT_EXPERIMENT_H_

#include <string>
#include <vector>

#include "report/chart.h"
#include "report/record.h"

namespace tributary::report {

// A metric in one round, over the seeds of an experiment.
struct Summary {
  double round;
  Cost cost;
  double mean;
  // The sample's standard deviation. It is NaN for one seed.
  double deviation;
};

// Runs that differ only in their seed, which a chart shows as one line.
struct Experiment {
  // Returns the rounds in which every run has the metric, so that each mean is of the same runs.
  std::vector<Summary> Summarise(const std::string& path) const;

  std::string name;
  std::vector<const Record*> runs;
};

// Keeps the order of `records`, which must outlive the result. A run that repeats a seed is an
// experiment of its own.
std::vector<Experiment> GroupBySeed(const std::vector<Record>& records);

// Where a summary is along a chart's horizontal axis.
double PlaceOf(const Summary& summary, Across across);

// Draws one metric. A band shows the deviation across seeds, or for one run that across clients.
Chart CurveChart(const std::vector<Experiment>& experiments, const std::string& path,
                 Across across);

// A metric of this ending is the deviation across clients of the one without it.
inline constexpr std::string_view kDeviation = "_deviation";

}  // namespace tributary::report

#endif  // TRIBUTARY_REPORT_EXPERIMENT_H_

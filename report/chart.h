#ifndef TRIBUTARY_REPORT_CHART_H_
#define TRIBUTARY_REPORT_CHART_H_

#include <string>
#include <string_view>
#include <vector>

#include "report/record.h"
#include "report/svg.h"

namespace tributary::report {

// The area between two curves over the same rounds.
struct Band {
  std::vector<Point> low;
  std::vector<Point> high;
};

// What the horizontal axis counts. All but the first add up the rounds so far.
enum class Across { kRounds, kSeconds, kBytes, kSimulatedTime };

// Reads "rounds", "seconds", "bytes" or "simulated_time".
absl::StatusOr<Across> ParseAcross(std::string_view name);

// One experiment's share of a chart.
struct Series {
  size_t run;  // The position of the experiment, which decides its colour.
  std::vector<Point> line;
  std::vector<Band> bands;
};

struct Chart {
  std::string title;
  std::string caption;
  std::vector<Series> series;
  bool is_from_zero = false;
  bool is_in_bytes = false;
  Across across = Across::kRounds;
};

// A <figure> with the chart as SVG.
std::string Draw(const Chart& chart);
// A file of SVG with the chart, its title, and a legend that has a name for each position.
std::string DrawAlone(const Chart& chart, const std::vector<std::string>& names);

}  // namespace tributary::report

#endif  // TRIBUTARY_REPORT_CHART_H_

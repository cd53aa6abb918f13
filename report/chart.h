#ifndef TRIBUTARY_REPORT_CHART_H_
#define TRIBUTARY_REPORT_CHART_H_

#include <string>
#include <string_view>
#include <vector>

#include "report/record.h"

namespace tributary::report {

// The area between two curves over the same rounds.
struct Band {
  std::vector<Point> low;
  std::vector<Point> high;
};

// One run's share of a chart.
struct Series {
  size_t run;
  std::vector<Point> line;
  std::vector<Band> bands;
};

struct Chart {
  std::string title;
  std::string caption;
  std::vector<Series> series;
  bool is_from_zero = false;
  bool is_in_bytes = false;
};

// A <figure> with the chart as SVG.
std::string Draw(const Chart& chart);
// A sample of a run's line, for a legend.
std::string Swatch(size_t run);

// Safe in an element and in a quoted attribute. Line breaks and tabs become escapes, since they
// would start another cell in a spreadsheet.
std::string Escaped(std::string_view text);

}  // namespace tributary::report

#endif  // TRIBUTARY_REPORT_CHART_H_

#ifndef TRIBUTARY_REPORT_RECORD_H_
#define TRIBUTARY_REPORT_RECORD_H_

#include <array>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace tributary::report {

struct Point {
  double round;
  double value;
};

// A list of numbers, such as one for each client.
struct Spread {
  double round;
  // The least, the quartiles and the greatest.
  std::array<double, 5> marks;
};

// Lists of one length that stand side by side in a result.
struct Table {
  std::string path;
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows;
  size_t more_rows = 0;
};

// What a run's folder says of it. Metrics are named by their path, as in `evaluation.loss`.
struct Record {
  static absl::StatusOr<Record> Read(const std::filesystem::path& folder);

  std::string name;
  // In the order in which they first appear.
  std::vector<std::string> paths;
  std::map<std::string, std::vector<Point>> curves;
  std::map<std::string, std::vector<Spread>> spreads;
  // Each part of the last line, and each setting, as text.
  using Facts = std::vector<std::pair<std::string, std::string>>;
  Facts last;
  Facts settings;
  // The parts of the last line that are not in `last`, and the sites that took part.
  std::vector<Table> tables;
};

// With five significant digits, unless it is whole.
std::string FormatNumber(double value);

}  // namespace tributary::report

#endif  // TRIBUTARY_REPORT_RECORD_H_

#ifndef TRIBUTARY_REPORT_RECORD_H_
#define TRIBUTARY_REPORT_RECORD_H_

#include <array>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "report/table.h"

namespace tributary::report {

// The key in settings.json whose value is equal for runs that differ only in their seed.
inline constexpr const char* kExperimentKey = "experiment";

struct Point {
  // In a record this is the round. In a chart it may be the time or the traffic up to that round.
  double round;
  double value;
};

// A list of numbers, such as one for each client.
struct Spread {
  double round;
  // The least, the quartiles and the greatest.
  std::array<double, 5> marks;
};

// What all rounds up to one have taken, without evaluation.
struct Cost {
  double seconds = 0;
  // Sent to the clients and by them, if each ran on its own.
  double bytes = 0;
  // It is NaN unless the run has a virtual clock.
  double simulated_time = 0;
};

// The contents of a run's metrics.jsonl, settings.json and sites.json. The last two may be empty.
struct RunTexts {
  static absl::StatusOr<RunTexts> Read(const std::filesystem::path& folder);

  std::string lines;
  std::string settings;
  std::string sites;
};

// What a run's folder says of it. Metrics are named by their path, as in `evaluation.loss`.
struct Record {
  static absl::StatusOr<Record> Read(const std::filesystem::path& folder);
  static absl::StatusOr<Record> Parse(std::string name, const RunTexts& texts);

  std::string name;
  // Both are empty if the run has no settings. See kExperimentKey.
  std::string experiment;
  std::string seed;
  std::map<double, Cost> costs;  // By round.
  // In the order in which they first appear.
  std::vector<std::string> paths;
  std::map<std::string, std::vector<Point>> curves;
  std::map<std::string, std::vector<Spread>> spreads;
  // Each part of the last line, and each setting, as text.
  using Facts = std::vector<std::pair<std::string, std::string>>;
  Facts last;
  Facts settings;
  // The parts of the last line that are not in `last`, and the sites that took part.
  std::vector<Exhibit> exhibits;
  // The boosted trees in the last line, as JSON, by their path.
  std::map<std::string, std::string> forests;
};

}  // namespace tributary::report

#endif  // TRIBUTARY_REPORT_RECORD_H_

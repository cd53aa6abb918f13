#ifndef TRIBUTARY_TESTS_TENSOR_OPS_SAMPLE_LINES_H_
#define TRIBUTARY_TESTS_TENSOR_OPS_SAMPLE_LINES_H_

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"

namespace tributary {

// Beside inputs.py, so that a program can import it.
inline constexpr const char* kSamplePath = "tests/tensor/ops/sample.py";

// A line of samples.txt.
struct SampleLine {
  bool Is(const std::string& flag) const { return std::ranges::count(fields, flag) > 0; }

  std::vector<std::string> fields;
};

inline std::vector<SampleLine> ReadSampleLines() {
  std::vector<SampleLine> samples;
  std::ifstream lines("tests/tensor/ops/samples.txt");
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty() && line[0] != '#') samples.push_back({absl::StrSplit(line, " ; ")});
  }
  return samples;
}

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_TENSOR_OPS_SAMPLE_LINES_H_

#ifndef TRIBUTARY_TESTS_CMD_TRAINING_H_
#define TRIBUTARY_TESTS_CMD_TRAINING_H_

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/random.h"
#include "nlohmann/json.hpp"
#include "tests/cmd/process.h"

namespace tributary {

inline constexpr const char* kDigitsProgram = "examples/digits/by_hand.py";

// A table for that program, in which digit d brightens every tenth pixel from the d-th.
inline std::string MadeUpDigits(int rows, uint64_t seed) {
  RandomStream stream(seed);
  std::string table;
  for (int i = 0; i < 64; ++i) absl::StrAppend(&table, "p", i, ",");
  table += "digit\n";
  for (int row = 0; row < rows; ++row) {
    const uint64_t digit = stream.Below(10);
    for (uint64_t i = 0; i < 64; ++i)
      absl::StrAppend(&table, stream.Below(6) + (i % 10 == digit ? 10 : 0), ",");
    absl::StrAppend(&table, digit, "\n");
  }
  return table;
}

// A TOML file whose `train` and `test` are parts of `files`.
inline std::string DigitsDatasets(const std::string& files, const std::string& partition) {
  std::string toml;
  for (const char* const part : {"train", "test"}) {
    absl::StrAppend(&toml, "[", part, "]\nfiles = '", files,
                    "'\nfields = { pixels = 'p*' }\npartition = '", partition,
                    "'\nsplit = { part = '", part, "', test = 0.25, seed = 0 }\n");
  }
  return toml;
}

// Empty if the run failed.
inline std::string StateHash(const Finished& run) {
  return run.status == 0 ? nlohmann::json::parse(run.LastLine()).value("state_sha256", "") : "";
}

inline std::vector<std::string> Joined(std::vector<std::string> first,
                                       const std::vector<std::string>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_CMD_TRAINING_H_

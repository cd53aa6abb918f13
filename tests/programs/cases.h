#ifndef TRIBUTARY_TESTS_PROGRAMS_CASES_H_
#define TRIBUTARY_TESTS_PROGRAMS_CASES_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tributary {

// One run of a program in a .cases file. Such a file is a prelude and then cases, each opening with
// `# --- name`. A case's program is the prelude and its own text. Its comments say what must
// happen:
//
//   # run: FLAGS       one run of `trib run`; the lines below apply to it
//   # expect: JSON     it succeeds, and this is its last line of output
//   # has: JSON        the same, but that line may have more keys
//   # refuse: TEXT     it exits with 2, and TEXT is on standard error
//   # fail: TEXT       it exits with 1, and TEXT is on standard error
//   # mentions: TEXT   TEXT is on standard error too
//   # once: TEXT       exactly one line of standard error ends with TEXT
//   # tolerance: X     floats may be this far off, and two runs may differ in bits and bytes
struct Case {
  std::string name;
  std::string source;  // Without those comments, which an error would otherwise echo.
  std::vector<std::string> flags;
  int status = 0;
  std::string json;
  bool allows_more_keys = false;
  std::optional<double> tolerance;
  std::vector<std::string> mentions;
  std::vector<std::string> once;
};

std::vector<Case> ReadCases(const std::filesystem::path& file);

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_PROGRAMS_CASES_H_

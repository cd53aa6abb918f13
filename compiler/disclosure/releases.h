#ifndef TRIBUTARY_COMPILER_DISCLOSURE_RELEASES_H_
#define TRIBUTARY_COMPILER_DISCLOSURE_RELEASES_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/disclosure/exposure.h"
#include "compiler/ir/analysis.h"
#include "compiler/mergeable/entry.h"

// Finds everything that a program lets out of its clients, and what each such value shows of their
// rows. A site's disclosure rules and the summary for its steward both read this.
namespace tributary::ir {

inline constexpr int64_t kDefaultMinCell = 5;

// An array that leaves the clients, and that is computed from their rows.
struct Release {
  const Entry* entry;
  int stage;
  Exposure exposure;
  Location location;  // Of the aggregation, the reveal or the result.
  // Whoever gets it can tell the clients' values apart, since they are not added up.
  bool shows_each_client = false;
  // If it is revealed to one party, this names that party. Otherwise the server gets it.
  std::string party;
  // The number of its elements, unless that depends on the data.
  std::optional<int64_t> size;
};

// A call of `cells` or of group_totals.
struct CountedCall {
  const Entry* entry;
  Expr call;
  NumberSet datasets;  // Those that its operand depends on.
};

struct Releases {
  struct Column {
    int dataset;
    std::string name;
  };

  // The sets of an Exposure hold positions in these two.
  std::vector<std::string> datasets;
  std::vector<Column> columns;
  std::vector<Release> releases;
  std::vector<CountedCall> counted;
};

// `entries` must outlive the result. A slice of fewer than `min_cell` rows counts as picked.
// Throws an Error if the program is too large once its functions are inlined.
Releases FindReleases(std::span<const Entry> entries, int64_t min_cell = kDefaultMinCell);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_DISCLOSURE_RELEASES_H_

#ifndef TRIBUTARY_DATA_PARTITION_UNITS_H_
#define TRIBUTARY_DATA_PARTITION_UNITS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"

namespace tributary {

struct Division;
struct Keys;

// One client's rows, grouped by what differential privacy protects, such as the patient.
struct Units {
  int64_t size() const { return std::ssize(offsets) - 1; }
  std::span<const int64_t> RowsOf(int64_t unit) const {
    return std::span(rows).subspan(offsets[unit], offsets[unit + 1] - offsets[unit]);
  }

  std::vector<int64_t> offsets = {0};
  std::vector<int64_t> rows;  // These count from the client's first row.
};

// Returns the units of each client. `keys` has each row's unit. Refuses a unit that is missing or
// that two clients have. The message does not show the unit.
absl::StatusOr<std::vector<Units>> GroupByUnit(const Keys& keys, const Division& division);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_PARTITION_UNITS_H_

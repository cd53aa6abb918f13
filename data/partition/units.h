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
  std::vector<int64_t> rows;  // Counted within the client.
};

// For each client. `keys` has each row's unit. Refuses one that is missing, or that two clients
// have, without showing it.
absl::StatusOr<std::vector<Units>> GroupByUnit(const Keys& keys, const Division& division);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_PARTITION_UNITS_H_

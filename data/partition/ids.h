#ifndef TRIBUTARY_DATA_PARTITION_IDS_H_
#define TRIBUTARY_DATA_PARTITION_IDS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

// With the key `by`, a row's client and its part follow from the row's own id. Adding or removing
// rows then moves no other row, which is what the proof of differential privacy assumes.
namespace tributary {

struct Keys;

// Refuses an id that is missing, and a unit whose rows have different ids. `units` has no rows if
// the dataset has no `unit`. The messages show no id.
absl::Status CheckIds(const Keys& ids, const Keys& units);

// Returns for each row the first 64 bits of the SHA-256 of "PURPOSE:SEED:ID". Users' parts depend
// on these numbers, so they must never change.
std::vector<uint64_t> HashIds(const Keys& ids, std::string_view purpose, uint64_t seed);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_PARTITION_IDS_H_

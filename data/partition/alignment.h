#ifndef TRIBUTARY_DATA_PARTITION_ALIGNMENT_H_
#define TRIBUTARY_DATA_PARTITION_ALIGNMENT_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "data/partition/partition.h"

// Parties that hold different columns of the same rows put those in one order, by a key.
namespace tributary {

// `keys` has one for each row. Refuses one that is missing, or that a client has twice, without
// showing it.
absl::Status SortByKey(const std::vector<std::string>& keys, Division& division);

// For each client, a digest of its keys in order.
std::vector<std::string> DigestKeys(const std::vector<std::string>& keys, const Division& division);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_PARTITION_ALIGNMENT_H_

#ifndef TRIBUTARY_DATA_PARTITION_ALIGNMENT_H_
#define TRIBUTARY_DATA_PARTITION_ALIGNMENT_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "data/partition/partition.h"

// Parties that hold different columns of the same rows sort the rows by a key, so that they line
// up.
namespace tributary {

// Sorts each client's rows by `keys`, which has one key for each row. Refuses a key that is missing
// or that a client has twice. The message does not show the key.
absl::Status SortByKey(const std::vector<std::string>& keys, Division& division);

// Returns for each client a digest of its keys, in the order of its rows.
std::vector<std::string> DigestKeys(const std::vector<std::string>& keys, const Division& division);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_PARTITION_ALIGNMENT_H_

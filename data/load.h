#ifndef TRIBUTARY_DATA_LOAD_H_
#define TRIBUTARY_DATA_LOAD_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "data/dataset.h"
#include "data/description.h"

namespace tributary {

// Reads the files, drops rows with missing values, partitions and splits, in that order. Every row
// is checked here. Beyond the description's `memory`, rows stay on the disk until a client needs
// them.
absl::StatusOr<Dataset> LoadDataset(const Description& description,
                                    const std::vector<Field>& fields);

// The numbers, in their files, of the rows that drop_missing keeps for `fields`. This reads them.
absl::StatusOr<std::vector<int64_t>> KeptRows(const Description& description,
                                              const std::vector<Field>& fields);

// Whether two datasets of the same files are sure to drop the same rows.
bool DropAlike(const Description& a, const std::vector<Field>& of_a, const Description& b,
               const std::vector<Field>& of_b);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_LOAD_H_

#ifndef TRIBUTARY_DATA_ROUNDING_H_
#define TRIBUTARY_DATA_ROUNDING_H_

#include <vector>

#include "absl/status/statusor.h"
#include "data/dataset.h"
#include "data/description.h"

namespace tributary {

// Works as LoadDataset does, and also takes fields of 16-bit floats. Those are read as float32, and
// rounded whenever rows are asked for. That throws an Error on a number that is too large.
absl::StatusOr<Dataset> LoadRounded(const Description& description,
                                    const std::vector<Field>& fields);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_ROUNDING_H_

#ifndef TRIBUTARY_DATA_IDX_H_
#define TRIBUTARY_DATA_IDX_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "data/dataset.h"

namespace tributary {

// Reads a file in the format of MNIST as an array of `field`. A value that the field's dtype cannot
// hold exactly is refused.
absl::StatusOr<Tensor> ReadIdx(const std::filesystem::path& path, const Field& field);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_IDX_H_

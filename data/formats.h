#ifndef TRIBUTARY_DATA_FORMATS_H_
#define TRIBUTARY_DATA_FORMATS_H_

#include <filesystem>
#include <span>

#include "absl/status/statusor.h"
#include "data/description.h"
#include "data/table.h"

namespace tributary {

// Chooses a file's reader by the ending of its name.

// Whether a folder's listing takes this file for a table.
bool IsNamedLikeTable(const std::filesystem::path& path);

// One of a description's `files`. An unknown ending means CSV.
absl::StatusOr<Table> ReadTableFile(const std::filesystem::path& path,
                                    const Description& description,
                                    std::span<const Request> requests);

// A file that holds one field. An unknown ending means IDX.
absl::StatusOr<Tensor> ReadArrayFile(const std::filesystem::path& path, const Field& field);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_H_

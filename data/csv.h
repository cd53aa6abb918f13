#ifndef TRIBUTARY_DATA_CSV_H_
#define TRIBUTARY_DATA_CSV_H_

#include <filesystem>
#include <span>

#include "absl/status/statusor.h"
#include "data/description.h"
#include "data/table.h"

namespace tributary {

// Reads the columns that `requests` ask for from a text table.
absl::StatusOr<Table> ReadCsv(const std::filesystem::path& path, const Description& description,
                              std::span<const Request> requests);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_CSV_H_

#ifndef TRIBUTARY_DATA_FORMATS_JSON_LINES_H_
#define TRIBUTARY_DATA_FORMATS_JSON_LINES_H_

#include <filesystem>

#include "absl/status/status.h"
#include "data/table/table.h"

namespace tributary {

// Each line is an object, whose keys are the columns. A key that a line lacks is a missing value.
absl::Status ReadJsonLines(const std::filesystem::path& path, const Reading& reading);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_JSON_LINES_H_

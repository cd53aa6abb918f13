#ifndef TRIBUTARY_DATA_FORMATS_CSV_H_
#define TRIBUTARY_DATA_FORMATS_CSV_H_

#include <filesystem>

#include "absl/status/status.h"
#include "data/table/table.h"

namespace tributary {

absl::Status ReadCsv(const std::filesystem::path& path, const Reading& reading);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_CSV_H_

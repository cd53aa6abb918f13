#ifndef TRIBUTARY_DATA_FORMATS_PARQUET_H_
#define TRIBUTARY_DATA_FORMATS_PARQUET_H_

#include <filesystem>

#include "absl/status/status.h"
#include "data/table/table.h"

namespace tributary {

// Decodes only the columns that are asked for, and a few megabytes of them at a time.
absl::Status ReadParquet(const std::filesystem::path& path, const Reading& reading);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_PARQUET_H_

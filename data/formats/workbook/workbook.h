#ifndef TRIBUTARY_DATA_FORMATS_WORKBOOK_WORKBOOK_H_
#define TRIBUTARY_DATA_FORMATS_WORKBOOK_WORKBOOK_H_

#include <filesystem>

#include "absl/status/status.h"
#include "data/table/table.h"

namespace tributary {

// Reads one sheet of an .xlsx file (ECMA-376) by the rules of a CSV file.
absl::Status ReadWorkbook(const std::filesystem::path& path, const Reading& reading);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_WORKBOOK_WORKBOOK_H_

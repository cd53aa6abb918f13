#ifndef TRIBUTARY_DATA_FORMATS_CSV_H_
#define TRIBUTARY_DATA_FORMATS_CSV_H_

#include <filesystem>
#include <string_view>

#include "absl/status/status.h"
#include "data/table/table.h"

namespace tributary {

absl::Status ReadCsv(const std::filesystem::path& path, const Reading& reading);

// A workbook's sheet is read as a text table with this delimiter, so that it gets the same rules.
// Its texts are in quotes. Its numbers have a decimal point, and its dates follow ISO 8601.
inline constexpr char kSheetDelimiter = ';';
// Stands, without quotes, for a formula whose value was not saved.
inline constexpr std::string_view kUncalculated = "#UNCALCULATED";

absl::Status ReadSheetText(std::string_view text, const Reading& reading);
// Whether some row has the names of all the columns that are to be read.
bool SheetHasColumns(std::string_view text, const Reading& reading);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_CSV_H_

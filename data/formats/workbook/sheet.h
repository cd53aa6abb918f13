#ifndef TRIBUTARY_DATA_FORMATS_WORKBOOK_SHEET_H_
#define TRIBUTARY_DATA_FORMATS_WORKBOOK_SHEET_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tributary {

// The limit on a workbook's unpacked parts together, and on the text of one sheet.
inline constexpr int64_t kMaxWorkbookBytes = int64_t{2} << 30;

// A workbook stores a date as a number, which only its cell's format tells from others.
enum class NumberFormat : uint8_t { kNumber, kDate, kTimeOfDay };

// What the cells of all the sheets refer to.
struct SharedParts {
  // Either part may be empty.
  static absl::StatusOr<SharedParts> Parse(std::string_view strings, std::string_view styles);

  std::vector<std::string> strings;
  std::vector<NumberFormat> formats;  // By style.
  bool counts_from_1904 = false;
};

// Turns a sheet into the text that ReadSheetText takes. Its first `skipped` rows become empty.
absl::StatusOr<std::string> SheetAsText(std::string_view xml, const SharedParts& shared,
                                        int64_t skipped);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_WORKBOOK_SHEET_H_

#ifndef TRIBUTARY_DATA_FORMATS_CSV_RECORDS_H_
#define TRIBUTARY_DATA_FORMATS_CSV_RECORDS_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace tributary {

struct Cell {
  // Without its quotes, or the spaces outside them.
  std::string_view text;
  bool quoted = false;
};

// One row of a file. Its cells last only as long as the visit.
struct Record {
  // As a spreadsheet counts: empty rows too, and a line break in a cell does not start a row.
  int64_t row;
  std::span<const Cell> cells;

  // The number of cells up to the last that is not blank.
  size_t filled() const;
};

// Without spaces around it, no-break ones included.
std::string_view Trim(std::string_view text);

// Shows `visit` the rows of `text`, whatever their widths, until it returns false. A quote that is
// left open is refused. Requires that `text` is empty or ends with a line break.
absl::Status ForEachRecord(std::string_view text, char delimiter, int64_t first_row,
                           absl::FunctionRef<bool(const Record&)> visit);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_CSV_RECORDS_H_

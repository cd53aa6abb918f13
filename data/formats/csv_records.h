#ifndef TRIBUTARY_DATA_FORMATS_CSV_RECORDS_H_
#define TRIBUTARY_DATA_FORMATS_CSV_RECORDS_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace tributary {

struct Cell {
  // The text has neither its quotes nor the spaces outside them.
  std::string_view text;
  bool quoted = false;
};

// One row of a file. Its cells are valid only during the call of `visit`.
struct Record {
  // Rows are numbered as in a spreadsheet: empty rows count, and line breaks inside a cell do not.
  int64_t row;
  std::span<const Cell> cells;

  // The number of cells up to the last that is not blank.
  size_t filled() const;
};

// Removes the spaces around `text`, including no-break spaces.
std::string_view Trim(std::string_view text);

// Calls `visit` on each row of `text`, whatever its width, until it returns false. A quote that is
// left open is refused. Requires that `text` is empty or ends with a line break.
absl::Status ForEachRecord(std::string_view text, char delimiter, int64_t first_row,
                           absl::FunctionRef<bool(const Record&)> visit);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_CSV_RECORDS_H_

#ifndef TRIBUTARY_DATA_FORMATS_CSV_LAYOUT_H_
#define TRIBUTARY_DATA_FORMATS_CSV_LAYOUT_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "data/description.h"
#include "data/table/table.h"

namespace tributary {

// How one file's text divides into columns.
struct Layout {
  char delimiter = ',';
  // The rows up to this one hold no data.
  int64_t header_row = 0;
  // The names are trimmed. A column without a name has an empty one.
  std::vector<std::string> names;
};

// A text table whose layout is known.
struct TableText {
  std::string_view text;
  // The number of the row at which `text` starts.
  int64_t first_row;
  const Layout& layout;
};

// Finds the delimiter and the header row that give the columns that `requests` ask for. `first_row`
// is the number of the row at which `text` starts.
absl::StatusOr<Layout> FindLayout(std::string_view text, int64_t first_row, const Dialect& dialect,
                                  std::span<const Request> requests);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_CSV_LAYOUT_H_

#ifndef TRIBUTARY_DATA_FORMATS_TOTALS_ROW_H_
#define TRIBUTARY_DATA_FORMATS_TOTALS_ROW_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "data/formats/csv_layout.h"

namespace tributary {

// Refuses a table that ends with a row of totals, even if a row of means or a few footnotes follow
// it. The row is recognised by its title or, in any language, by its arithmetic. `last_row` is the
// last row that is not empty. Rows after `last_kept_row` were dropped, so they do no harm.
absl::Status CheckNoTotalsRow(const TableText& table, const Dialect& dialect, int64_t last_row,
                              int64_t last_kept_row);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_TOTALS_ROW_H_

#ifndef TRIBUTARY_DATA_MEMORY_MEMORY_TABLE_H_
#define TRIBUTARY_DATA_MEMORY_MEMORY_TABLE_H_

#include <optional>

#include "absl/status/status.h"
#include "data/table/table.h"

namespace tributary {

// Refuses a table whose columns differ in length, or are not rows.
absl::StatusOr<int64_t> CountRows(const MemoryTable& table);

// Reads columns in memory by the rules of a file, as one batch. A tensor that already has its
// field's type is passed on without a copy.
absl::Status ReadMemoryTable(const MemoryTable& table, const Reading& reading);

// What a survey would find, if the column's type says enough to infer its field.
std::optional<Tally> DeclaredTally(const MemoryColumn& column, const Description& description);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_MEMORY_MEMORY_TABLE_H_

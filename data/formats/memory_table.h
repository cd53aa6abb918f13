#ifndef TRIBUTARY_DATA_FORMATS_MEMORY_TABLE_H_
#define TRIBUTARY_DATA_FORMATS_MEMORY_TABLE_H_

#include "absl/status/status.h"
#include "data/table/table.h"

namespace tributary {

// Reads arrays in memory by the rules of a file. A column that already has its field's type is
// passed on without a copy.
absl::Status ReadMemoryTable(const MemoryTable& table, const Reading& reading);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_MEMORY_TABLE_H_

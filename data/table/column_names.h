#ifndef TRIBUTARY_DATA_TABLE_COLUMN_NAMES_H_
#define TRIBUTARY_DATA_TABLE_COLUMN_NAMES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "data/table/table.h"

namespace tributary {

// Normalises a column's name, so that names match whatever their case and the spaces around them.
std::string FoldName(std::string_view name);
bool IsPattern(std::string_view source);

// Looks up the names of a header.
class NameIndex {
 public:
  explicit NameIndex(const std::vector<std::string>& names);

  std::vector<size_t> Named(std::string_view name) const;
  std::vector<size_t> Matching(std::string_view source) const;

 private:
  std::vector<std::string> folded_;
  absl::flat_hash_map<std::string, std::vector<size_t>> positions_;
};

// Returns the positions of the columns of `request`, in the order of its values. `header_row` is 0
// unless the names come from a text table.
absl::StatusOr<std::vector<size_t>> FindColumns(const std::vector<std::string>& names,
                                                const Request& request, int64_t header_row);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_TABLE_COLUMN_NAMES_H_

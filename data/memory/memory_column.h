#ifndef TRIBUTARY_DATA_MEMORY_MEMORY_COLUMN_H_
#define TRIBUTARY_DATA_MEMORY_MEMORY_COLUMN_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "tensor/tensor.h"

struct ArrowArrayStream;

namespace arrow {
class ChunkedArray;
}  // namespace arrow

namespace tributary {

// A column whose memory belongs to the caller, and is never written to. It is a tensor, or else an
// Arrow column that no tensor can stand for, such as one with gaps or dates.
class MemoryColumn {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): it is the same column.
  MemoryColumn(Tensor array) : array_(std::move(array)) {}
  // It becomes a tensor if that needs no copy.
  explicit MemoryColumn(std::shared_ptr<arrow::ChunkedArray> cells);

  // One of the two is set.
  const Tensor& array() const { return array_; }
  const arrow::ChunkedArray* cells() const { return cells_.get(); }

  // The same values in Arrow's layout, which shares the memory of numbers.
  absl::StatusOr<std::shared_ptr<arrow::ChunkedArray>> ToArrow() const;

  // Whether both hold the same values in the same way.
  bool operator==(const MemoryColumn& other) const;

 private:
  Tensor array_;
  std::shared_ptr<arrow::ChunkedArray> cells_;
};

using MemoryColumns = std::vector<std::pair<std::string, MemoryColumn>>;

// Reads a stream of Arrow's C interface to its end, and releases it. If its items are records, each
// of their fields is a column. Otherwise there is one column, whose name is empty.
absl::StatusOr<MemoryColumns> ImportColumns(ArrowArrayStream* stream);

// Columns with equally many rows, which take the place of a file.
struct MemoryTable {
  bool operator==(const MemoryTable&) const = default;

  // The client that holds these rows, unless a partition decides.
  std::string client;
  MemoryColumns columns;
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_MEMORY_MEMORY_COLUMN_H_

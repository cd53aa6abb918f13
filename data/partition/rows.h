#ifndef TRIBUTARY_DATA_PARTITION_ROWS_H_
#define TRIBUTARY_DATA_PARTITION_ROWS_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tensor/tensor.h"

// Moves the rows of arrays in memory, dense or ragged.
namespace tributary {

// The result shares the values of `array`.
Tensor SliceRows(const Tensor& array, int64_t begin, int64_t end);
Tensor TakeRows(const Tensor& array, std::span<const int64_t> rows);
// Requires one or more `parts`, which differ only in their number of rows.
Tensor JoinRows(const Tensors& parts);

// Returns a dense array itself, or the values of a ragged one.
Tensor ValuesOf(const Tensor& array);
// Returns the size of an array's values in bytes. A string counts with its length.
int64_t BytesOf(const Tensor& array);

// The elements of an array that grows by rows.
struct RowBuffer {
  int64_t size() const;
  void Truncate(int64_t elements);
  void EndRow() { ends.push_back(size()); }
  // Moves the rows into a tensor, and leaves the buffer empty. The number of rows in `spec` is
  // ignored.
  Tensor Release(const TensorSpec& spec);

  DType dtype;
  std::string numbers;
  std::vector<std::string> strings;
  // How many elements there are up to the end of each row.
  std::vector<int64_t> ends;
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_PARTITION_ROWS_H_

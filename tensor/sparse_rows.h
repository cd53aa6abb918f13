#ifndef TRIBUTARY_TENSOR_SPARSE_ROWS_H_
#define TRIBUTARY_TENSOR_SPARSE_ROWS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "tensor/tensor.h"

namespace tributary {

// Which rows of a dense tensor of floats have been written to its memory so far. Each other row
// equals the background, which is that row of another tensor, or else one number. A client that
// changes a few rows of a large table then pays for those alone. Tensor::data writes the rest, so
// only code that asks for Tensor::sparse_rows can tell the difference.
//
// Const methods are thread-safe. The others require that nothing else uses the tensor.
class SparseRows {
 public:
  // A bit for each row.
  using RowSet = std::vector<uint64_t>;

  // No row of `table` is written yet. `background` has the spec of `table`, or is one element.
  SparseRows(Tensor& table, Tensor background);

  int64_t rows() const { return rows_; }
  int64_t row_bytes() const { return row_bytes_; }
  const RowSet& written() const { return written_; }
  // The tensor's memory, in which only the written rows are valid.
  void* memory() const { return memory_; }
  // It is undefined once all the rows are in memory.
  Tensor background() const;

  // Copies these rows to `to`, one after another.
  void Read(std::span<const int64_t> rows, std::byte* to) const;
  // Writes all the other rows to memory.
  void Complete() const;

  // Sets these rows from `from`, where they lie one after another.
  void Write(std::span<const int64_t> rows, const std::byte* from);
  // Makes these rows valid in memory, so that they can be changed there.
  void Claim(std::span<const int64_t> rows);
  void set_background(Tensor background);

  // Whether it is known that no element is a negative zero, so that adding zero changes none.
  bool lacks_negative_zeros = false;
  // Whether it is known that no element is NaN or infinite.
  bool is_finite = false;

 private:
  bool IsWritten(int64_t row) const { return (written_[row / 64] >> row % 64 & 1) != 0; }
  void Mark(int64_t row) { written_[row / 64] |= uint64_t{1} << row % 64; }
  void CopyBackground(int64_t row, int64_t count, std::byte* to) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);

  std::byte* const memory_;
  const int64_t rows_, row_bytes_;
  RowSet written_;
  mutable std::atomic<bool> is_complete_ = false;
  mutable absl::Mutex mutex_;
  mutable Tensor background_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_SPARSE_ROWS_H_

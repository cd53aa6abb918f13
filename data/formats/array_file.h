#ifndef TRIBUTARY_DATA_FORMATS_ARRAY_FILE_H_
#define TRIBUTARY_DATA_FORMATS_ARRAY_FILE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "data/files/byte_source.h"
#include "data/table/table_builder.h"

namespace tributary {

// One array in NumPy's .npy format or in MNIST's IDX. Thread-safe.
class ArrayFile {
 public:
  // Reads the header, which tells the formats apart.
  static absl::StatusOr<ArrayFile> Open(std::unique_ptr<ByteSource> bytes);

  int64_t rows() const { return dims_[0]; }
  Dims row_dims() const { return {dims_.begin() + 1, dims_.end()}; }
  int64_t row_bytes() const { return width_ * element_bytes_; }
  // Whether each row is contiguous in the file, so that reading a few rows is quick.
  bool is_row_major() const { return !is_column_major_; }

  // Reads `count` rows from row `first` on, in row-major order and this machine's byte order.
  absl::Status Read(int64_t first, int64_t count, std::string& out) const;
  // Gives one row to `writer`. `row` points at a row in the output of Read.
  void Write(const char* row, CellWriter& writer) const;

 private:
  ArrayFile() = default;

  absl::Status ParseIdx(std::string_view head);
  absl::Status ParseNpy(std::string_view head);
  absl::Status ParseTimeUnit(std::string_view type);
  absl::Status CheckSize();
  absl::Status ReadColumns(int64_t first, int64_t count, std::string& out) const;

  std::unique_ptr<ByteSource> bytes_;
  int64_t start_ = 0;
  Dims dims_;
  int64_t width_ = 1;
  char kind_ = 0;  // NumPy's code for the kind of element: b, i, u, f, S, U, m or M.
  absl::Duration time_unit_;
  int64_t element_bytes_ = 0;
  bool is_big_endian_ = false;
  bool is_column_major_ = false;
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_ARRAY_FILE_H_

#ifndef TRIBUTARY_DATA_PARTITION_SPILL_H_
#define TRIBUTARY_DATA_PARTITION_SPILL_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "data/files/byte_source.h"
#include "tensor/tensor.h"

namespace tributary {

// Keeps rows in a scratch file. Each row is contiguous, so that scattered rows are quick to read.
class Spill {
 public:
  explicit Spill(std::unique_ptr<ByteSource> file) : file_(std::move(file)) {}

  // The arrays of all batches must have the same specs, except for their numbers of rows.
  absl::Status Append(const Tensors& batch);
  // Thread-safe.
  absl::StatusOr<Tensors> Take(std::span<const int64_t> rows) const;

 private:
  std::unique_ptr<ByteSource> file_;
  std::vector<TensorSpec> specs_;
  std::vector<int64_t> offsets_ = {0};
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_PARTITION_SPILL_H_

#ifndef TRIBUTARY_DATA_PARTITION_SPILL_H_
#define TRIBUTARY_DATA_PARTITION_SPILL_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "data/files/byte_source.h"
#include "tensor/tensor.h"

namespace tributary {

// Rows in a scratch file, each in one piece, so that scattered ones are quick to read.
class Spill {
 public:
  explicit Spill(std::unique_ptr<ByteSource> file) : file_(std::move(file)) {}

  // Every batch has arrays of the same specs, but for their rows.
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

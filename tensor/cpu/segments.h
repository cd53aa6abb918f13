#ifndef TRIBUTARY_TENSOR_CPU_SEGMENTS_H_
#define TRIBUTARY_TENSOR_CPU_SEGMENTS_H_

#include <cstdint>
#include <span>

#include "tensor/cpu/kernel.h"

// Kernels on the runs of an array's first axis that offsets mark. A program can pass any numbers as
// offsets, so each kernel checks them.
namespace tributary {

// Throws unless the offsets start at 0, end at `total` and never decrease.
void CheckOffsets(std::span<const int64_t> offsets, int64_t total);

// The offsets in operand `operand` of a kernel, checked.
class OffsetsOperand {
 public:
  OffsetsOperand(const OpSite& site, int operand, int64_t total)
      : operand_(operand), count_(site.operands[operand].size()), total_(total) {}

  // Calls `visit(row, begin, end)` for each segment.
  template <typename Visit>
  void ForEach(const Buffers& buffers, const Visit& visit) const {
    const std::span offsets(buffers.in<int64_t>(operand_), count_);
    CheckOffsets(offsets, total_);
    for (int64_t row = 0; row + 1 < count_; ++row) visit(row, offsets[row], offsets[row + 1]);
  }

 private:
  int operand_;
  int64_t count_;
  int64_t total_;
};

Kernel CheckOffsetsKernel(const OpSite& site);
Kernel SameOffsetsKernel(const OpSite& site);
Kernel SegmentRepeatKernel(const OpSite& site);
// y[i] = a[i] * y[i - 1] + b[i], which starts again from b in each segment.
Kernel SegmentRecurrenceKernel(const OpSite& site);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_SEGMENTS_H_

#ifndef TRIBUTARY_TENSOR_CPU_MOVEMENT_H_
#define TRIBUTARY_TENSOR_CPU_MOVEMENT_H_

#include "tensor/cpu/kernel.h"

// Kernels that copy elements without computing on them. Each takes a site of the primitive that it
// is named after, and works on every dtype.
namespace tributary {

Kernel BroadcastKernel(const OpSite& site);
Kernel PermuteKernel(const OpSite& site);
Kernel ConcatKernel(const OpSite& site);
Kernel NarrowKernel(const OpSite& site);
Kernel TakeKernel(const OpSite& site);
Kernel ScatterKernel(const OpSite& site);
Kernel NonzeroKernel(const OpSite& site);

// `index` counted from the front. Throws if it is outside `size`, or negative without `wrap`.
int64_t CheckedIndex(int64_t index, int64_t size, bool wrap = true);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_MOVEMENT_H_

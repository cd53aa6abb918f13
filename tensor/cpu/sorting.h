#ifndef TRIBUTARY_TENSOR_CPU_SORTING_H_
#define TRIBUTARY_TENSOR_CPU_SORTING_H_

#include "tensor/cpu/kernel.h"

// Both take any dtype, and put NaN above every number.
namespace tributary {

// The sort is stable.
Kernel ArgSortKernel(const OpSite& site);
Kernel SearchSortedKernel(const OpSite& site);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_SORTING_H_

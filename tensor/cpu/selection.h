#ifndef TRIBUTARY_TENSOR_CPU_SELECTION_H_
#define TRIBUTARY_TENSOR_CPU_SELECTION_H_

#include "tensor/cpu/kernel.h"

// Order statistics of floats, without the cost of a full ArgSortKernel. NaN is above every number.
namespace tributary {

// Sorts the values along the first axis. It is fast for many short columns.
Kernel SortColumnsKernel(const OpSite& site);
// Gives the positions of a vector's elements of the largest magnitude, in rising order of position.
// Of equal ones, it takes the earlier.
Kernel LargestKernel(const OpSite& site);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_SELECTION_H_

#ifndef TRIBUTARY_TENSOR_CPU_RECURRENT_H_
#define TRIBUTARY_TENSOR_CPU_RECURRENT_H_

#include "tensor/cpu/kernel.h"

// Kernels that take a cell of recurrent_cells.h through a whole sequence, in float32 or float64.
// Each takes a site of the primitive that it is named after, which tensor/ops/nn/recurrent.cc
// describes.
namespace tributary {

Kernel RecurKernel(const OpSite& site);
Kernel RecurBackwardKernel(const OpSite& site);
Kernel RecurTangentKernel(const OpSite& site);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_RECURRENT_H_

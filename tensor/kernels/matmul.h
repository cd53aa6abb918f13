#ifndef TRIBUTARY_TENSOR_KERNELS_MATMUL_H_
#define TRIBUTARY_TENSOR_KERNELS_MATMUL_H_

#include "tensor/kernel.h"

namespace tributary {

// float32 through oneDNN; the other numeric dtypes through a loop of our own.
Kernel MatmulKernel(const OpSite& site);

// Products whose sizes are elements of operands, which SegmentMatmul describes.
Kernel SegmentMatmulKernel(const OpSite& site);

// Fills the result with zeros: any product over no terms.
Kernel ZeroKernel(const OpSite& site);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_KERNELS_MATMUL_H_

#ifndef TRIBUTARY_TENSOR_CPU_LINALG_MATMUL_H_
#define TRIBUTARY_TENSOR_CPU_LINALG_MATMUL_H_

#include "tensor/cpu/kernel.h"

namespace tributary {

// Large products of float32 go through oneDNN, and all others through loops of our own.
Kernel MatmulKernel(const OpSite& site);

// A product in float32 of which one factor or both are 16-bit floats. It uses the processor's
// instructions for those if it has them, and otherwise converts a part at a time.
Kernel MixedMatmulKernel(const OpSite& site);

// Whether MatmulUpdateKernel takes the product at `site`.
bool CanUpdateWithProduct(const OpSite& site);
// `base + scale * product`, or `base - scale * product`, in one pass and with the bits of those
// ops. Its operands are the base, which may be its result, the two factors of the product, and the
// scale if there is one.
Kernel MatmulUpdateKernel(const OpSite& site, bool is_scaled, bool subtracts);

// Products whose sizes are elements of operands, which SegmentMatmul describes.
Kernel SegmentMatmulKernel(const OpSite& site);

// Fills the result with zeros, which is the value of a product whose inner size is zero.
Kernel ZeroKernel(const OpSite& site);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_LINALG_MATMUL_H_

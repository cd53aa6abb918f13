#ifndef TRIBUTARY_TENSOR_OPS_KERNEL_CACHE_H_
#define TRIBUTARY_TENSOR_OPS_KERNEL_CACHE_H_

#include "tensor/ops/op.h"

// Runs a primitive's kernel on dense operands, below every layer of dispatch.
namespace tributary {

Tensor RunKernel(const Op& op, const OpSite& site, const Tensors& operands);

// Each thread keeps the kernels of a bounded number of sites, so a loop checks and prepares each of
// its ops once.
Tensor RunCached(const Op& op, const Tensors& operands, const Attributes& attributes);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_OPS_KERNEL_CACHE_H_

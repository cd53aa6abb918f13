#ifndef TRIBUTARY_TENSOR_CPU_WINDOWS_POOLING_H_
#define TRIBUTARY_TENSOR_CPU_WINDOWS_POOLING_H_

#include "tensor/cpu/kernel.h"
#include "tensor/cpu/windows/window.h"

namespace tributary {

// Each takes the image as the site's first operand, or as its result for the transpose.
Kernel MaxPoolKernel(const Window& window, const OpSite& site);
// Adds each element of the first operand where its window's maximum is in the second.
Kernel MaxPoolTransposeKernel(const Window& window, const OpSite& site);
// For each window, where in the flattened image its first maximum or NaN is.
Kernel MaxPoolIndexKernel(const Window& window, const OpSite& site);
// Padding counts as zeros.
Kernel AveragePoolKernel(const Window& window, const OpSite& site);
Kernel AveragePoolTransposeKernel(const Window& window, const OpSite& site);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_WINDOWS_POOLING_H_

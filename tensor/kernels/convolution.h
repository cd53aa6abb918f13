#ifndef TRIBUTARY_TENSOR_KERNELS_CONVOLUTION_H_
#define TRIBUTARY_TENSOR_KERNELS_CONVOLUTION_H_

#include "tensor/kernel.h"
#include "tensor/kernels/window.h"

namespace tributary {

// A convolution ties three arrays together, and each can be computed from the other two.
struct Convolution {
  enum Side { kInput, kWeight, kOutput };

  Dims input;   // Batch, channels, height, width.
  Dims weight;  // Output channels, input channels of a group, height, width.
  Dims output;
  Window window;
  int64_t groups;
};

// Computes `result`: the output, or the cotangent of the input or the weight. The kernel's operands
// are the other two sides, in the order of the enum. float32 goes through oneDNN.
Kernel ConvolutionKernel(const Convolution& convolution, Convolution::Side result,
                         const OpSite& site);

// Whether the weights outweigh the patches that they see, as deep in a network on small images.
// Converting them to oneDNN's layout would then cost more than the arithmetic.
bool HasFewPositions(const Convolution& convolution);
// The same for such a convolution of float32, as a product that reads the weights where they lie.
Kernel ConvolutionByPatches(const Convolution& convolution, Convolution::Side result);

// Each takes the image as the site's first operand, or as its result for the transpose.
Kernel MaxPoolKernel(const Window& window, const OpSite& site);
// For each window, where in the flattened image its first maximum or NaN is.
Kernel MaxPoolIndexKernel(const Window& window, const OpSite& site);
// Padding counts as zeros.
Kernel AveragePoolKernel(const Window& window, const OpSite& site);
Kernel AveragePoolTransposeKernel(const Window& window, const OpSite& site);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_KERNELS_CONVOLUTION_H_

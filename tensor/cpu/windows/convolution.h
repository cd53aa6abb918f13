#ifndef TRIBUTARY_TENSOR_CPU_WINDOWS_CONVOLUTION_H_
#define TRIBUTARY_TENSOR_CPU_WINDOWS_CONVOLUTION_H_

#include "tensor/cpu/kernel.h"
#include "tensor/cpu/windows/window.h"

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
// are the other two sides, in the order of the enum.
Kernel ConvolutionKernel(const Convolution& convolution, Convolution::Side result,
                         const OpSite& site);

// Whether the weights are larger than the patches that they apply to, as they are deep in a network
// on small images. Converting them to oneDNN's layout would then cost more than the arithmetic.
bool HasFewPositions(const Convolution& convolution);
// Computes such a convolution of float32 as a matrix product that reads the weights in place.
Kernel ConvolutionByPatches(const Convolution& convolution, Convolution::Side result);

// Whether the positions of an output image leave few lanes of their vectors unused.
bool FillsVectors(const Convolution& convolution);
// Computes any convolution of float32 in the layout that its operands have.
Kernel DirectConvolution(const Convolution& convolution, Convolution::Side result);

// Whether it has filters of 3 by 3 or 5 by 5 that move by one, and is large enough for Winograd's
// algorithm to halve the multiplications.
bool GainsByWinograd(const Convolution& convolution);
// Computes such a convolution of float32 by Winograd's algorithm. A rounding error is relative to
// the largest input within five pixels, and a NaN or an infinity spreads NaN just as far, but no
// image affects another.
Kernel ConvolutionByWinograd(const Convolution& convolution, Convolution::Side result);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_WINDOWS_CONVOLUTION_H_

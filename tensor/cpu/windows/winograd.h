#ifndef TRIBUTARY_TENSOR_CPU_WINDOWS_WINOGRAD_H_
#define TRIBUTARY_TENSOR_CPU_WINDOWS_WINOGRAD_H_

#include <cstdint>

#include "tensor/cpu/windows/convolution.h"

// The transforms of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016).
// Each side of a convolution maps a square of its elements to 6 by 6 points, where the convolution
// is a product point by point.
namespace tributary::winograd {

inline constexpr int kPoints = 6;
// Channels come in multiples of this, which fill a vector of any width.
inline constexpr int64_t kChannelStep = 16;

// The side of the square of outputs that one square of inputs gives.
constexpr int OutputSide(int filter) { return kPoints + 1 - filter; }

// A square whose every cell is a run of channels. The strides are in elements.
struct Square {
  float* first;
  int64_t row, column;
};

using Transform = void (*)(const Square& elements, const Square& points, int64_t channels);

struct Transforms {
  Transform to_points;
  // The transpose. The input has none, as its squares overlap.
  Transform from_points;
};

// `filter` is 3 or 5.
Transforms TransformsOf(Convolution::Side side, int filter);

// Makes exactly zero those of a square of outputs that see only zeros. The rounding errors of the
// rest of the square would otherwise pass a ReLU, and bring a gradient to the bias. In both
// squares, the cells of a row lie one after another.
void ClearBlanks(const Square& inputs, int filter, const Square& outputs);

}  // namespace tributary::winograd

#endif  // TRIBUTARY_TENSOR_CPU_WINDOWS_WINOGRAD_H_

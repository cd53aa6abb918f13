#ifndef TRIBUTARY_TENSOR_CPU_WINDOWS_HALVING_POOL_H_
#define TRIBUTARY_TENSOR_CPU_WINDOWS_HALVING_POOL_H_

#include <cstdint>

// Max pools of float32 whose windows lie side by side, in vector instructions. The maximum of a
// window is its first NaN, or else the first of its greatest elements.
namespace tributary {

// Each window has two rows, and `window_width` columns, which is one or two.
struct HalvedPlanes {
  int64_t planes, height, width, window_width;
};

void MaxOfHalved(const HalvedPlanes& shape, const float* x, float* pooled);
// Puts each element of `pooled` where its window's maximum is in `x`, and zeros elsewhere.
void SpreadToMaxima(const HalvedPlanes& shape, const float* pooled, const float* x, float* spread);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_WINDOWS_HALVING_POOL_H_

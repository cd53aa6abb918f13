#include "tensor/cpu/transpose.h"

#include <xmmintrin.h>

#include <algorithm>

namespace tributary {

void TransposeFloats(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                     int64_t rows, int64_t columns) {
  constexpr int64_t kSide = 4;
  if (std::min(rows, columns) < kSide) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) to[j * to_stride + i] = from[i * from_stride + j];
    }
    return;
  }
  // The last block of a row or a column overlaps the one before it.
  for (int64_t top = 0; top < rows; top += kSide) {
    const int64_t i = std::min(top, rows - kSide);
    for (int64_t left = 0; left < columns; left += kSide) {
      const int64_t j = std::min(left, columns - kSide);
      __m128 block[kSide];
      for (int k = 0; k < kSide; ++k) block[k] = _mm_loadu_ps(from + (i + k) * from_stride + j);
      _MM_TRANSPOSE4_PS(block[0], block[1], block[2], block[3]);
      for (int k = 0; k < kSide; ++k) _mm_storeu_ps(to + (j + k) * to_stride + i, block[k]);
    }
  }
}

}  // namespace tributary

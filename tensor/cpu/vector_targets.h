#ifndef TRIBUTARY_TENSOR_CPU_VECTOR_TARGETS_H_
#define TRIBUTARY_TENSOR_CPU_VECTOR_TARGETS_H_

// Comes before Highway's headers. Each target is compiled in full, so keep to the three widths.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)

#endif  // TRIBUTARY_TENSOR_CPU_VECTOR_TARGETS_H_

#ifndef TRIBUTARY_TENSOR_CPU_VECTOR_TARGETS_H_
#define TRIBUTARY_TENSOR_CPU_VECTOR_TARGETS_H_

// Include this before Highway's headers. Every kernel is compiled once for each target, so only one
// target of each vector width is kept.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)

#endif  // TRIBUTARY_TENSOR_CPU_VECTOR_TARGETS_H_

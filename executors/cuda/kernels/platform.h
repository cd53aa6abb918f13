#ifndef TRIBUTARY_EXECUTORS_CUDA_KERNELS_PLATFORM_H_
#define TRIBUTARY_EXECUTORS_CUDA_KERNELS_PLATFORM_H_

#include <cstdint>

// The only part of the kernels that a host's compiler cannot take. The test double has its own
// versions of these functions, and of CUDA's built-in ones.
#ifdef __CUDACC_RTC__

// Before Volta, a kernel cannot promise to leave its arguments where they are.
#if __CUDA_ARCH__ < 700
#undef __grid_constant__
#define __grid_constant__
#endif

namespace tributary::kernels {

// The array of `size` elements at an address.
template <typename T>
T* Locate(uint64_t address, int64_t /*size*/) {
  T* const pointer = reinterpret_cast<T*>(address);
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

inline void CheckBounds(int64_t /*position*/, int64_t /*size*/) {}

// Memory that the threads of a block share. It is not initialised.
template <typename T>
T& BlockMemory() {
  __shared__ T memory;
  return memory;
}

inline float WidenFloat16(uint16_t bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

inline uint16_t RoundToFloat16(float x) {
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

}  // namespace tributary::kernels
#endif

#endif  // TRIBUTARY_EXECUTORS_CUDA_KERNELS_PLATFORM_H_

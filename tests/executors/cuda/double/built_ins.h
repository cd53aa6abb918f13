#ifndef TRIBUTARY_TESTS_EXECUTORS_CUDA_DOUBLE_BUILT_INS_H_
#define TRIBUTARY_TESTS_EXECUTORS_CUDA_DOUBLE_BUILT_INS_H_

#include "tests/executors/cuda/double/module.h"

// CUDA's built-in names and executors/cuda/kernels/platform.h, for a host's compiler. The double
// puts this file in front of each kernel. It includes no standard header, since NVRTC has none.
// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,misc-definitions-in-headers)

extern "C" {
card_double::Module card_module;
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
void* memcpy(void* to, const void* from, unsigned long bytes) noexcept;
double frexp(double x, int* exponent) noexcept;
}

#define __global__ __attribute__((always_inline)) inline
#define __grid_constant__
#define __launch_bounds__(threads)
#define threadIdx card_module.thread
#define blockIdx card_module.block

#define TRIB_MATH(name, doubles, floats, arguments)      \
  extern "C" double name doubles noexcept;               \
  extern "C" float name##f floats noexcept;              \
  namespace tributary::kernels {                         \
  using ::name;                                          \
  inline float name floats { return name##f arguments; } \
  }
#define TRIB_UNARY(name) TRIB_MATH(name, (double x), (float x), (x))
#define TRIB_BINARY(name) TRIB_MATH(name, (double x, double y), (float x, float y), (x, y))
TRIB_UNARY(ceil)
TRIB_UNARY(cos)
TRIB_UNARY(erf)
TRIB_UNARY(erfc)
TRIB_UNARY(exp)
TRIB_UNARY(expm1)
TRIB_UNARY(fabs)
TRIB_UNARY(floor)
TRIB_UNARY(log)
TRIB_UNARY(log10)
TRIB_UNARY(log1p)
TRIB_UNARY(log2)
TRIB_UNARY(rint)
TRIB_UNARY(sin)
TRIB_UNARY(sqrt)
TRIB_UNARY(tanh)
TRIB_UNARY(trunc)
TRIB_BINARY(copysign)
TRIB_BINARY(pow)
TRIB_MATH(fma, (double x, double y, double z), (float x, float y, float z), (x, y, z))

namespace tributary::kernels {

inline bool isnan(double x) { return __builtin_isnan(x); }
inline bool isinf(double x) { return __builtin_isinf(x); }
inline bool isfinite(double x) { return __builtin_isfinite(x); }

inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return 1ULL * a * b >> 32; }
inline void __syncthreads() { card_module.barrier(); }

// Threads take turns only at barriers. There are no floating versions of these.
inline unsigned long long atomicCAS(unsigned long long* word, unsigned long long expected,
                                    unsigned long long value) {
  const unsigned long long before = *word;
  if (before == expected) *word = value;
  return before;
}
inline void atomicMax(unsigned long long* word, unsigned long long value) {
  if (value > *word) *word = value;
}

template <typename T>
T* Locate(unsigned long long address, long long size) {
  if (threadIdx.x == 0 && blockIdx.x == 0) card_module.declare(address, size * sizeof(T));
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<T*>(address ^ card_double::kCardBit);
}

// Many values share one allocation, so AddressSanitizer alone would miss most such faults.
inline void CheckBounds(long long position, long long size) {
  if (position < 0 || position >= size) card_module.fail("an access is out of bounds");
}

template <typename T>
T& BlockMemory() {
  static T memory;
  static unsigned long long poisoned_for;
  if (poisoned_for != card_module.blocks_begun) __builtin_memset(&memory, 0xFF, sizeof(T));
  poisoned_for = card_module.blocks_begun;
  return memory;
}

inline float WidenFloat16(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short RoundToFloat16(float x) {
  return __builtin_bit_cast(unsigned short, static_cast<_Float16>(x));
}

}  // namespace tributary::kernels

namespace card_double {

template <typename Arguments>
Arguments ArgumentsOf(void (*kernel)(Arguments));

}  // namespace card_double

// It follows a kernel's source, and gives the driver a way in.
#define TRIB_EXPORT_KERNEL                                            \
  using Parameter = decltype(card_double::ArgumentsOf(Run));          \
  extern "C" const unsigned long kParameterBytes = sizeof(Parameter); \
  extern "C" void RunThread(const Parameter* parameter) { Run(*parameter); }

// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,misc-definitions-in-headers)

#endif  // TRIBUTARY_TESTS_EXECUTORS_CUDA_DOUBLE_BUILT_INS_H_

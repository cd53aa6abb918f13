#ifndef TRIBUTARY_EXECUTORS_CUDA_KERNELS_ELEMENTS_H_
#define TRIBUTARY_EXECUTORS_CUDA_KERNELS_ELEMENTS_H_

#include <cmath>
#include <cstdint>

#include "base/draw_arithmetic.h"
#include "executors/cuda/kernels/arguments.h"

// One element of the ops whose meaning differs from that of C++'s operator or function. They agree
// with tensor/cpu/scalar_math.h.
namespace tributary::kernels {

struct BFloat16 {
  uint16_t bits;
};
struct Float16 {
  uint16_t bits;
};

template <typename A, typename B>
inline constexpr bool kIsSame = false;
template <typename A>
inline constexpr bool kIsSame<A, A> = true;
template <typename T>
inline constexpr bool kIsFloating = kIsSame<T, float> || kIsSame<T, double>;

template <typename T>
T Highest() {
  if constexpr (kIsFloating<T>) {
    return FromBits<float>(0x7F800000);
  } else {
    constexpr bool kIsSigned = sizeof(T) > 1;
    return static_cast<T>(~Word{0} >> (64 - 8 * sizeof(T) + kIsSigned));
  }
}

template <typename T>
T Lowest() {
  if constexpr (sizeof(T) == 1) {
    return 0;
  } else {
    return -Highest<T>() - 1;
  }
}

template <typename T>
T Widen(T x) {
  return x;
}
inline float Widen(BFloat16 x) { return FromBits<float>(Word{x.bits} << 16); }
inline float Widen(Float16 x) { return WidenFloat16(x.bits); }

inline BFloat16 RoundToBFloat16(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof(bits));
  const uint32_t rounded = isnan(x) ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1);
  return {static_cast<uint16_t>(rounded >> 16)};
}

// To an integer, floats saturate and integers wrap.
template <typename To, typename From>
To Convert(From stored) {
  auto x = Widen(stored);
  if constexpr (kIsSame<To, From>) {
    return stored;
  } else if constexpr (kIsSame<To, BFloat16>) {
    return RoundToBFloat16(x);
  } else if constexpr (kIsSame<To, Float16>) {
    return {RoundToFloat16(x)};
  } else if constexpr (kIsFloating<decltype(x)> && !kIsFloating<To> && !kIsSame<To, bool>) {
    if (isnan(x)) return 0;
    if (x >= static_cast<decltype(x)>(Highest<To>())) return Highest<To>();
    return x <= static_cast<decltype(x)>(Lowest<To>()) ? Lowest<To>() : static_cast<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

// Integers are computed without a sign, so that they wrap.
template <typename T>
auto Wrapping(T x) {
  if constexpr (kIsFloating<T>) {
    return x;
  } else {
    return static_cast<Word>(x);
  }
}

template <typename T>
bool IsNan(T x) {
  if constexpr (kIsFloating<T>) {
    return isnan(x);
  } else {
    return false;
  }
}

template <typename T>
T Maximum(T a, T b) {
  return a >= b || IsNan(a) ? a : b;
}
template <typename T>
T Minimum(T a, T b) {
  return a <= b || IsNan(a) ? a : b;
}

// The exponential never overflows, so the smallest results are subnormal rather than zero.
template <typename T>
T Sigmoid(T x) {
  const T small = exp(-fabs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

template <typename T>
struct Gelu {
  static T Share(T x) { return erfc(x * T{-0.70710678118654752}) / 2; }
  static T Slope(T x) { return Share(x) + x * (T{0.39894228040143268} * exp(x * x / -2)); }

  static constexpr T kScale = 0.79788456080286536, kCubic = 0.044715;
  static T Curve(T x) { return tanh(kScale * (x + kCubic * (x * x * x))); }
  static T ShareByTanh(T x) { return (1 + Curve(x)) / 2; }
  static T SlopeByTanh(T x) {
    const T curve = Curve(x), rise = kScale * (1 + 3 * kCubic * (x * x));
    return (1 + curve) / 2 + x * ((1 - curve * curve) / 2 * rise);
  }
};

// Element `i` of the draws that a RandomStream with this key makes one after another.
template <typename T>
T UniformAt(int64_t key, int i) {
  const uint64_t bits = draws::BitsAt(key, i);
  return kIsSame<T, float> ? draws::UniformFloat(bits) : draws::Uniform(bits);
}
template <typename T>
T NormalAt(int64_t key, int i) {
  const uint64_t first = 2 * static_cast<uint64_t>(i);
  return static_cast<T>(draws::Normal(draws::BitsAt(key, first), draws::BitsAt(key, first + 1)));
}

}  // namespace tributary::kernels

#endif  // TRIBUTARY_EXECUTORS_CUDA_KERNELS_ELEMENTS_H_

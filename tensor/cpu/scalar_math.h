#ifndef TRIBUTARY_TENSOR_CPU_SCALAR_MATH_H_
#define TRIBUTARY_TENSOR_CPU_SCALAR_MATH_H_

#include <cmath>
#include <cstdint>
#include <functional>
#include <type_traits>

#include "base/error.h"

// One element of the ops whose meaning differs from C++'s operator. Integers wrap, as in NumPy.
namespace tributary::scalar {

template <typename T>
concept Integer = std::is_integral_v<T> && !std::is_same_v<T, bool>;
template <typename T>
concept Floating = std::is_floating_point_v<T>;
template <typename T>
concept Number = Integer<T> || Floating<T>;

template <typename Operator, Number T>
T Wrapping(T a, T b) {
  if constexpr (Integer<T>) {
    return static_cast<T>(Operator()(static_cast<uint64_t>(a), static_cast<uint64_t>(b)));
  } else {
    return Operator()(a, b);
  }
}

template <Number T>
T Add(T a, T b) {
  return Wrapping<std::plus<>>(a, b);
}
template <Number T>
T Subtract(T a, T b) {
  return Wrapping<std::minus<>>(a, b);
}
template <Number T>
T Multiply(T a, T b) {
  return Wrapping<std::multiplies<>>(a, b);
}

template <typename T>
bool IsNan(const T& x) {
  if constexpr (Floating<T>) return std::isnan(x);
  return false;
}

// Maximum and Minimum return NaN if either argument is NaN.
template <typename T>
T Maximum(const T& a, const T& b) {
  return a >= b || IsNan(a) ? a : b;
}
template <typename T>
T Minimum(const T& a, const T& b) {
  return a <= b || IsNan(a) ? a : b;
}

template <Number T>
T Divisor(T b) {
  if (b == 0) throw Error("arithmetic", "division by zero");
  return b;
}

// The result has the sign of `b`, as in Python.
template <Number T>
T Remainder(T a, T b) {
  T rest;
  if constexpr (Integer<T>) {
    rest = Divisor(b) == T(-1) && std::is_signed_v<T> ? 0 : a % b;
  } else {
    rest = std::fmod(a, b);
    if (rest == 0) return std::copysign(T{0}, b);
  }
  return rest != 0 && (rest < T{0}) != (b < T{0}) ? rest + b : rest;
}

template <Number T>
T FloorDivide(T a, T b) {
  if constexpr (Integer<T>) {
    if (Divisor(b) == T(-1) && std::is_signed_v<T>) return Subtract(T{0}, a);
    return a / b - (a % b != 0 && (a < T{0}) != (b < T{0}));
  } else {
    if (b == 0) return a / b;
    // floor(a / b) would be one too high where the quotient rounds up to a whole number.
    const T rest = std::fmod(a, b);
    const T quotient = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    if (quotient == 0) return std::copysign(T{0}, a / b);
    // Halves, which only rounding error makes, go down as in CPython.
    const T whole = std::floor(quotient);
    return quotient - whole > T{0.5} ? whole + 1 : whole;
  }
}

// The exponential never overflows, so the smallest results are subnormal rather than zero.
template <Floating T>
T Sigmoid(T x) {
  const T small = std::exp(-std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

template <Integer T, typename Multiplier>
T IntegerPow(T base, T exponent, Multiplier multiply) {
  if (exponent < T{0}) {
    throw Error("arithmetic", "an integer cannot be raised to the negative power ", +exponent)
        .Help("make the base a float");
  }
  T result = 1;
  while (true) {
    if (exponent & 1) result = multiply(result, base);
    exponent >>= 1;
    if (exponent == 0) return result;
    base = multiply(base, base);
  }
}

// Python's integers, which fail where ours run out of bits.

inline int64_t Checked(__int128 exact) {
  if (exact != static_cast<int64_t>(exact)) {
    throw Error("arithmetic", "integer overflow: an int has 64 bits");
  }
  return static_cast<int64_t>(exact);
}

inline int64_t CheckedMultiply(int64_t a, int64_t b) { return Checked(__int128{a} * b); }

}  // namespace tributary::scalar

#endif  // TRIBUTARY_TENSOR_CPU_SCALAR_MATH_H_

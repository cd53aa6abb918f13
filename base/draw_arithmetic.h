#ifndef TRIBUTARY_BASE_DRAW_ARITHMETIC_H_
#define TRIBUTARY_BASE_DRAW_ARITHMETIC_H_

#include <cmath>
#include <cstdint>

// The arithmetic of random draws, which RandomStream and the CUDA kernels both compile. It uses
// only operations that round exactly, so every processor and card draws the same bits.
namespace tributary::draws {

inline constexpr uint64_t kGoldenGamma = 0x9E3779B97F4A7C15;

inline uint64_t Mix(uint64_t z) {
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

inline uint64_t Fold(uint64_t key, uint64_t data) {
  return Mix(Mix(key + kGoldenGamma) + Mix(~data));
}

// The word at `position` in the stream of `key`.
inline uint64_t BitsAt(uint64_t key, uint64_t position) {
  return Mix(key + (position + 1) * kGoldenGamma);
}

// These two are in [0, 1). Rounding the double to a float could give 1.
inline double Uniform(uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }
inline float UniformFloat(uint64_t bits) { return static_cast<float>(bits >> 40) * 0x1p-24F; }

// The coefficients start from the lowest power.
template <typename... Rest>
double Polynomial(double x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return first;
  } else {
    return first + x * Polynomial(x, rest...);
  }
}

// Requires a positive `x`. The mantissa's logarithm is the series of 2 atanh((m - 1) / (m + 1)).
inline double Logarithm(double x) {
  int exponent = 0;
  const double half = std::frexp(x, &exponent);
  const int doubles = half < 0.70710678118654752;
  const double mantissa = half * (1 + doubles), s = (mantissa - 1) / (mantissa + 1);
  return (exponent - doubles) * 0.69314718055994531 +
         2 * s *
             Polynomial(s * s, 1, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11, 1.0 / 13, 1.0 / 15,
                        1.0 / 17, 1.0 / 19);
}

// The cosine of 2π times `turns`, which is in [0, 1), by the series of a sine within ±π/2.
inline double CosineOfTurns(double turns) {
  const double x = 6.2831853071795865 * (std::fabs(turns - 0.5) - 0.25);
  return x * Polynomial(-x * x, 1, 1.0 / 6, 1.0 / 120, 1.0 / 5040, 1.0 / 362880, 1.0 / 39916800,
                        1.0 / 6227020800, 1.0 / 1307674368000, 1.0 / 355687428096000,
                        1 / 121645100408832000.0, 1 / 51090942171709440000.0);
}

// Box and Muller 1958.
inline double Normal(uint64_t first, uint64_t second) {
  return std::sqrt(-2 * Logarithm(1 - Uniform(first))) * CosineOfTurns(Uniform(second));
}

}  // namespace tributary::draws

#endif  // TRIBUTARY_BASE_DRAW_ARITHMETIC_H_

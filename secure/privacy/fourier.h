#ifndef TRIBUTARY_SECURE_PRIVACY_FOURIER_H_
#define TRIBUTARY_SECURE_PRIVACY_FOURIER_H_

#include <complex>
#include <numbers>
#include <vector>

namespace tributary::privacy {

// The discrete Fourier transform in place, of a length that is a power of two and at least 8.
template <typename T>
void Transform(std::vector<std::complex<T>>& values) {
  const size_t size = values.size(), half = size / 2, quarter = size / 4;
  // An eighth of the circle gives the other roots by symmetry.
  std::vector<std::complex<T>> roots(half), next(size);
  for (size_t i = 0; i <= size / 8; ++i) {
    roots[i] = std::polar<T>(1, -2 * std::numbers::pi_v<T> * static_cast<T>(i) / size);
    roots[quarter - i] = {-roots[i].imag(), -roots[i].real()};
  }
  for (size_t i = 1; i < quarter; ++i) roots[quarter + i] = {roots[i].imag(), -roots[i].real()};
  for (size_t stride = 1; stride < size; stride *= 2) {
    for (size_t i = 0; i < half; ++i) {
      const size_t group = i & ~(stride - 1);
      next[group + i] = values[i] + values[i + half];
      next[group + i + stride] = (values[i] - values[i + half]) * roots[group];
    }
    values.swap(next);
  }
}

}  // namespace tributary::privacy

#endif  // TRIBUTARY_SECURE_PRIVACY_FOURIER_H_

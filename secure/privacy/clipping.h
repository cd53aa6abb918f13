#ifndef TRIBUTARY_SECURE_PRIVACY_CLIPPING_H_
#define TRIBUTARY_SECURE_PRIVACY_CLIPPING_H_

#include <span>

#include "tensor/tensor.h"

// Contributions are added as integers, in steps of a fixed fraction of the clip. They are rounded
// toward zero, which never lengthens them, and integers add without rounding.
namespace tributary::privacy {

inline constexpr double kStepsInClip = 0x1p36;
// The most that one contribution can add, in steps. A norm in float64 is not quite exact.
inline constexpr double kSensitivity = kStepsInClip * (1 + 0x1p-20);
// More could overflow.
inline constexpr int64_t kMaxContributions = 100'000'000;

// The Euclidean length of a floating array. Not finite if an element is not.
double Length(const Tensor& array);

// Adds `scale` times `array` to `total`, an int64 array of its shape, which must be unique.
// Requires products that fit.
void AddScaled(const Tensor& array, double scale, Tensor& total);

// Writes `scale` times each element, rounded toward zero.
void ScaleToWhole(std::span<const float> array, double scale, double* whole);

}  // namespace tributary::privacy

#endif  // TRIBUTARY_SECURE_PRIVACY_CLIPPING_H_

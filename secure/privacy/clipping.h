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

// The Euclidean length of floating arrays as one vector. Not finite if an element is not.
double Length(std::span<const Tensor> arrays);

// Adds `scale` times each array to the int64 array of its shape in `totals`, which must be unique.
// Requires products that fit.
void AddScaled(std::span<const Tensor> arrays, double scale, std::span<Tensor> totals);

// Writes `scale` times each element, rounded toward zero.
void ScaleToWhole(std::span<const float> array, double scale, double* whole);

}  // namespace tributary::privacy

#endif  // TRIBUTARY_SECURE_PRIVACY_CLIPPING_H_

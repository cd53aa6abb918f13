#ifndef TRIBUTARY_SECURE_PRIVACY_CLIPPING_H_
#define TRIBUTARY_SECURE_PRIVACY_CLIPPING_H_

#include <span>

#include "tensor/tensor.h"

// Contributions are added as integers, in steps of a fixed fraction of the clip. They are rounded
// toward zero, which never increases their norm, and the integers then add exactly.
namespace tributary::privacy {

inline constexpr double kStepsInClip = 0x1p36;
// The most that one contribution can add, in steps. The margin covers the rounding error of a norm
// in float64.
inline constexpr double kSensitivity = kStepsInClip * (1 + 0x1p-20);
// A sum of more contributions could overflow.
inline constexpr int64_t kMaxContributions = 100'000'000;

// Returns the Euclidean norm of a floating array, which is not finite if any element is not.
double Length(const Tensor& array);

// Adds `scale` times `array` to `total`, an int64 array of the same shape whose memory nothing else
// shares. The products must fit in an int64.
void AddScaled(const Tensor& array, double scale, Tensor& total);

// Writes `scale` times each element, rounded toward zero.
void ScaleToWhole(std::span<const float> array, double scale, double* whole);

}  // namespace tributary::privacy

#endif  // TRIBUTARY_SECURE_PRIVACY_CLIPPING_H_

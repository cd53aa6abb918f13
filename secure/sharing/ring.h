#ifndef TRIBUTARY_SECURE_SHARING_RING_H_
#define TRIBUTARY_SECURE_SHARING_RING_H_

#include <cstdint>

#include "tensor/tensor.h"

// Numbers as integers modulo 2^64. A float x is round(x * 2^f), for f fraction bits.
namespace tributary::secret {

// An int64 tensor: one party's additive share of a secret, or a public value in the same form.
// Sums, and products with public integers, are the ordinary ops, which wrap around.
using Ring = Tensor;

inline constexpr int kDefaultFractionBits = 20;
inline constexpr int kMinFractionBits = 8;
inline constexpr int kMaxFractionBits = 28;
inline constexpr int kMaxParties = 64;

// A float's magnitude stays below 2^kValueBits in the ring, which leaves room for infinity, at
// twice that, and for the difference of any two.
inline constexpr int kValueBits = 60;
inline constexpr int64_t kInfinity = int64_t{2} << kValueBits;
// What is at least this large stands for infinity.
inline constexpr int64_t kLeastInfinite = kInfinity / 4 * 3;
// Truncation takes magnitudes below 2^kProductBits. So does the comparison of two integers.
inline constexpr int kProductBits = 62;

constexpr int64_t PowerOfTwo(int exponent) { return static_cast<int64_t>(uint64_t{1} << exponent); }

// Of real numbers.
double ValueLimit(int fraction_bits);
double ProductLimit(int fraction_bits);

// Throws an Error unless that many are allowed.
void CheckFractionBits(int64_t fraction_bits);

// A float beyond the range becomes infinity. Throws an Error on NaN.
Ring Encode(const Tensor& x, int fraction_bits);
// In ordinary ops, so that a program can do it.
Tensor Decode(const Ring& x, DType dtype, const Tensor& fraction_bits);

// A share with a shape and no elements. Ops on it give more of them, and cost nothing.
Ring Phantom(Dims dims);

// With elements that are not initialised.
Ring AllocateRing(Dims dims);
Ring Row(const Ring& x, int64_t index);
Ring Flat(const Ring& x);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_RING_H_

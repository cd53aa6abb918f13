#ifndef TRIBUTARY_SECURE_SHARING_RING_RING_H_
#define TRIBUTARY_SECURE_SHARING_RING_RING_H_

#include <cstdint>

#include "tensor/tensor.h"

// Numbers as integers modulo 2^128. A float x is round(x * 2^f), for f fraction bits. A value in
// range needs only the lower 64 bits. The upper ones hold a product until it is truncated, and show
// whether a value has left its range.
namespace tributary::secret {

// A tensor of the kind in wide.h: one party's additive share of a secret, or a public value in the
// same form. Sums, and products with public integers, are the ordinary ops, which wrap around.
using Ring = Tensor;

// A dense int64 tensor. It holds shares modulo 2^64, which is how secrets are stored and revealed,
// or shares of bits.
using Words = Tensor;

inline constexpr int kDefaultFractionBits = 20;
inline constexpr int kMinFractionBits = 8;
inline constexpr int kMaxFractionBits = 28;
inline constexpr int kMaxParties = 64;

// A float is in range if its magnitude in the ring is at most 2^kValueBits.
inline constexpr int kValueBits = 60;
// An owner shares an int64 only if its magnitude is below 2^kIntegerBits.
inline constexpr int kIntegerBits = 62;

// In Words, infinity is twice the top of the range, and anything from kLeastInfinite on means it.
inline constexpr int64_t kInfinity = int64_t{2} << kValueBits;
inline constexpr int64_t kLeastInfinite = kInfinity / 4 * 3;
// In a Ring it is 2^kInfinityBits, and anything from half of that on means it. This leaves room to
// add up infinities, and to tell them from a sum that has overflowed.
inline constexpr int kInfinityBits = 96;

constexpr int64_t PowerOfTwo(int exponent) { return static_cast<int64_t>(uint64_t{1} << exponent); }

// The top of the range, as a real number.
double ValueLimit(int fraction_bits);

// Throws an Error unless that many are allowed.
void CheckFractionBits(int64_t fraction_bits);

// A float from a quarter of the ring's infinity on becomes that infinity. Throws an Error on NaN.
Ring Encode(const Tensor& x, int fraction_bits);
// Decodes revealed words. It is written in ordinary ops, so that a compiled program can include it.
Tensor Decode(const Words& x, DType dtype, const Tensor& fraction_bits);

// Returns a phantom: a share that has a shape but no elements. Ops on phantoms return phantoms, and
// cost nothing.
Ring Phantom(Dims dims);
bool IsPhantom(const Ring& x);

// Returns Words whose elements are not initialised.
Words AllocateWords(Dims dims);

// These accept Words as well as Rings.
Ring Row(const Ring& x, int64_t index);
Ring Flat(const Ring& x);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_RING_RING_H_

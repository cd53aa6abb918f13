#ifndef TRIBUTARY_SECURE_SHARING_PROTOCOLS_PROTOCOLS_H_
#define TRIBUTARY_SECURE_SHARING_PROTOCOLS_PROTOCOLS_H_

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "secure/sharing/ring/ring.h"
#include "secure/sharing/ring/wide.h"
#include "tensor/cpu/kernel.h"

// The few protocols that all secret ops are made of, on this thread's session. They take and give
// shares. Whatever they open is masked by dealt randomness, and so is uniform.
namespace tributary::secret {

// An op that is linear in each of two operands: multiply, matmul, or one of a convolution's three.
struct Bilinear {
  std::string_view op;
  Attributes attributes;
  Dims sizes;  // The op's further operands, after those two.

  // Applies the op to integers modulo 2^128.
  Ring Of(const Ring& a, const Ring& b) const;
};

struct Multiplicand {
  Multiplicand(Ring ring, int number = 0)  // NOLINT(google-explicit-constructor)
      : share(std::move(ring)), input(number) {}

  Ring share;
  int input;  // As in Secret::Parts.
};

// Multiplies in one round, which opens each masked operand once (Beaver 1991). An input of the
// computation keeps its mask, so later products need not open it again (Mohassel and Zhang 2017).
Ring Times(const Multiplicand& a, const Multiplicand& b, const Bilinear& how = {"multiply"});
// Like Times followed by Truncate, but two parties each compute `how` only once.
Ring TimesTruncated(const Multiplicand& a, const Multiplicand& b, const Bilinear& how, int bits);
Ring Squared(const Ring& x);

// Multiplies `x` by public real numbers, which must be finite and are not rounded first. The result
// is rounded up or down at random, so that it has no bias. Two parties need no message, and more
// need one round. With a chance of |x| / 2^128, an element is off by 2^128 times its factor
// (Mohassel and Zhang 2017).
Ring Scale(const Ring& x, const Tensor& factors);
// Like Scale, for a factor of 1 / 2^bits.
Ring Truncate(const Ring& x, int bits);

// Converts shares modulo 2^64 to shares in the whole ring, in one round. Requires |x| < 2^62.
Ring Lift(const Words& x);

// Returns shares modulo 2^64 of a number that shows whether `x` is out of range. The number is zero
// where x is from -2^kValueBits up to 2^kValueBits, and is not zero where x is beyond three times
// that but below 2^124. In between, it can be either. It takes one round.
Words Excess(const Ring& x);

// How many of the ring's bits a comparison looks at. The highest of those is the sign.
enum class Span { kWord, kWhole };

// Returns, for each threshold, a row with the shape of `x`. It holds 1 where `x - threshold` is
// negative, and 0 elsewhere. For any number of thresholds, it takes six rounds with kWord and seven
// with kWhole.
Ring Below(const Ring& x, const std::vector<Int128>& thresholds, Span span = Span::kWord);
Ring Below(const Ring& x, Int128 threshold, Span span = Span::kWord);

// Whether `x` is above zero, and max(x, 0). Both together take only the rounds of one comparison.
struct Rectified {
  Ring is_positive;
  Ring value;
};
Rectified Rectify(const Ring& x, Span span = Span::kWord);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_PROTOCOLS_PROTOCOLS_H_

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
  Dims sizes;  // Its operands after those two.

  // On integers modulo 2^128.
  Ring Of(const Ring& a, const Ring& b) const;
};

struct Multiplicand {
  Multiplicand(Ring ring, int number = 0)  // NOLINT(google-explicit-constructor)
      : share(std::move(ring)), input(number) {}

  Ring share;
  int input;  // As in Secret::Parts.
};

// One round, which opens each operand once (Beaver 1991). An input of the computation keeps its
// mask, so later products need not open it again (Mohassel and Zhang 2017).
Ring Times(const Multiplicand& a, const Multiplicand& b, const Bilinear& how = {"multiply"});
// The same, divided by 2^bits as Truncate does it. Two parties then each compute `how` only once.
Ring TimesTruncated(const Multiplicand& a, const Multiplicand& b, const Bilinear& how, int bits);
Ring Squared(const Ring& x);

// x times public real numbers, which must be finite and are not rounded first. The result is
// rounded up or down at random, so that it has no bias. Two parties need no message, and more need
// one round. With a chance of |x| / 2^128, an element is off by 2^128 times its factor (Mohassel
// and Zhang 2017).
Ring Scale(const Ring& x, const Tensor& factors);
// The same for a factor of 1 / 2^bits.
Ring Truncate(const Ring& x, int bits);

// Shares of the same numbers in the whole ring. One round. Requires |x| < 2^62.
Ring Lift(const Words& x);

// Shares modulo 2^64 of zero where x is from -2^kValueBits up to 2^kValueBits, and of another
// number where it is beyond three times that but below 2^124. In between, either can happen. One
// round.
Words Excess(const Ring& x);

// How many of the ring's bits a comparison looks at. The highest of those is the sign.
enum class Span { kWord, kWhole };

// For each threshold a row of the shape of `x`, with 1 where `x - threshold` has its sign and 0
// elsewhere. However many thresholds there are, it takes six rounds for a word and seven for all.
Ring Below(const Ring& x, const std::vector<Int128>& thresholds, Span span = Span::kWord);
Ring Below(const Ring& x, Int128 threshold, Span span = Span::kWord);

// In the same rounds: where `x` is above zero, and `x` there and zero elsewhere.
struct Rectified {
  Ring is_positive;
  Ring value;
};
Rectified Rectify(const Ring& x, Span span = Span::kWord);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_PROTOCOLS_PROTOCOLS_H_

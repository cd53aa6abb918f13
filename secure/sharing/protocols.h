#ifndef TRIBUTARY_SECURE_SHARING_PROTOCOLS_H_
#define TRIBUTARY_SECURE_SHARING_PROTOCOLS_H_

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "secure/sharing/ring.h"
#include "tensor/kernel.h"

// The few protocols that all secret ops are made of, on this thread's session. They take and give
// shares. Whatever they open is masked by dealt randomness, and so is uniform.
namespace tributary::secret {

// An op that is linear in each of two operands: multiply, matmul, or one of a convolution's three.
struct Bilinear {
  std::string_view op;
  Attributes attributes;
  Dims sizes;  // Its operands after those two.

  // On integers modulo 2^64.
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
Ring Squared(const Ring& x);

// x / 2^bits, rounded up or down at random so that it has no bias. One round. Requires
// |x| < 2^kProductBits, and is then never further off (Escudero and others 2020).
Ring Truncate(const Ring& x, int bits);

// The same for x times public real numbers, which are not rounded first. They must be finite.
Ring Scale(const Ring& x, const Tensor& factors);

// For each threshold a row of the shape of `x`, with 1 where `x - threshold` has its top bit and 0
// elsewhere. Six rounds, however many thresholds there are.
Ring Below(const Ring& x, const std::vector<int64_t>& thresholds);
Ring Below(const Ring& x, int64_t threshold);

// In the same six rounds: where `x` is above zero, and `x` there and zero elsewhere.
struct Rectified {
  Ring is_positive;
  Ring value;
};
Rectified Rectify(const Ring& x);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_PROTOCOLS_H_

#ifndef TRIBUTARY_SECURE_SHARING_MAGNITUDE_H_
#define TRIBUTARY_SECURE_SHARING_MAGNITUDE_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "secure/sharing/ring.h"

// Secrets of any size, as a mantissa and a power of two (Catrina and Saxena 2010).
namespace tributary::secret {

// A flat `x` as m * 2^(kValueBits - shift), with m from 1 up to 2. What is below one unit of the
// ring counts as one unit, and what is infinite as the largest finite number.
class Normalized {
 public:
  explicit Normalized(const Ring& x);

  // 2m - 3, with kFineBits.
  const Ring& mantissa() const { return mantissa_; }

  // The shift is a multiple of eight and a rest. These give a public function of each, as a secret.
  Ring OfEights(const std::function<int64_t(int shift)>& function,
                bool is_zero_at_zero = false) const;
  Ring OfRest(const std::function<int64_t(int shift)>& function) const;

 private:
  Ring below_eights_;
  Ring below_rest_;
  Ring mantissa_;
};

// Two rows, u and l, with x = u * 2^kFineBits + l and |l| < 2^kFineBits.
Ring Limbs(const Ring& x);

// `fine` * `x` / 2^kFineBits, where `fine` is up to 2^kFineBits and `x` has any size.
Ring TimesFine(const Ring& fine, const Ring& limbs);

// 2^kValueBits / x, for x of one unit or more.
Ring Inverse(const Ring& x);

// a * b / 2^bits, for from kFineBits to kValueBits of them. Only the result has to be in range.
Ring WideProduct(const Ring& a, const Ring& b, int bits);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_MAGNITUDE_H_

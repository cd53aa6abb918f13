#ifndef TRIBUTARY_SECURE_SHARING_PROTOCOLS_MAGNITUDE_H_
#define TRIBUTARY_SECURE_SHARING_PROTOCOLS_MAGNITUDE_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "secure/sharing/protocols/polynomials.h"

// Secrets of any size, as a mantissa and a power of two (Catrina and Saxena 2010).
namespace tributary::secret {

// Writes a flat `x` below 2^62 as m * 2^(kTop - shift), with m from 1 up to 2. A value below one
// unit of the ring counts as one unit. With `is_signed`, m comes from the magnitude of `x` instead.
class Normalized {
 public:
  static constexpr int kTop = 61;

  explicit Normalized(const Ring& x, bool is_signed = false);

  // Returns 2m - 3, with kFineBits fraction bits.
  const Ring& mantissa() const { return mantissa_; }

  // The shift is split into a multiple of eight and a remainder. These two methods apply a public
  // function to one of those parts, and return the result as a secret. The result of OfEights has
  // the sign of a signed `x`.
  Ring OfEights(const std::function<int64_t(int shift)>& function,
                bool is_zero_at_zero = false) const;
  Ring OfRest(const std::function<int64_t(int shift)>& function) const;

 private:
  std::vector<int64_t> TableOfEights(const std::function<int64_t(int shift)>& function,
                                     int64_t at_zero) const;

  bool is_signed_;
  Ring below_eights_;
  Ring below_rest_;
  Ring mantissa_;
};

// Holds 2^kBits / x as `fine` * `scale`, where `fine` is at most 2^kFineBits and `scale` is a
// signed power of two. It therefore has as many significant digits for a large x as for a small
// one.
struct Reciprocal {
  static constexpr int kBits = Normalized::kTop + kFineBits;

  // `x` has either sign and a magnitude below 2^62. Zero counts as one unit.
  static Reciprocal Of(const Ring& x);

  // Returns a * 2^bits / x. Requires `bits` up to kMaxFractionBits, and `a` below 2^62.
  Ring Times(const Ring& a, int bits) const;

  Ring fine;
  Ring scale;
};

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_PROTOCOLS_MAGNITUDE_H_

#ifndef TRIBUTARY_SECURE_SHARING_RULES_BOUNDS_H_
#define TRIBUTARY_SECURE_SHARING_RULES_BOUNDS_H_

#include "secure/sharing/kind.h"
#include "secure/sharing/protocols/protocols.h"

// Tracks how large a secret can be, as far as public values tell, and handles one that is too large
// for a protocol. A float goes to the session's RangeCheck, and then counts as in range. An int64
// is wrapped around. A float that may be infinite is compared in the whole ring.
namespace tributary::secret {

// A comparison of words is right for magnitudes below this. So is a product of two of them.
inline constexpr double kWordBound = 0x1.ffp62;
// The real functions take magnitudes below this.
inline constexpr double kFunctionBound = kWordBound / 2;

// These take secret and public tensors.
Extent ExtentOf(const Tensor& x);
Secret::Parts PartsOf(const Tensor& x);

// The extent of a value that is one of two, and of a sum of two.
Extent Either(const Extent& a, const Extent& b);
Extent Plus(const Extent& a, const Extent& b);

// The extent of a sum of that many elements of `x`, which is checked first if the sum could wrap.
Extent SumOf(const Tensor& x, double terms);

// Returns the parts of `x`, after wrapping an int64 around into its range.
Secret::Parts Wrapped(const Tensor& x);

// Returns the parts of `x`, checked or wrapped so that it is finite and bounded by `limit`. `limit`
// must be at least kCheckedBound.
Secret::Parts Within(const Tensor& x, double limit);
// Like Within, for a float that a rule has made. Its magnitude must be at most kCheckableBound.
Secret::Parts Checked(Secret::Parts x, double limit = kWordBound);

// Two operands, and the span in which a comparison of their difference is right.
struct Comparands {
  explicit Comparands(const Tensor& left, const Tensor& right = 0);

  Ring difference() const;
  Extent extent() const { return Either(a.extent, b.extent); }

  Secret::Parts a;
  Secret::Parts b;
  Span span;
};

// A value split at a limit. One part has the elements whose magnitude is below the limit, and the
// other has the signs of the rest. Each part is zero at the other's elements.
struct Separated {
  Ring inner;
  Ring outer_signs;
};
// The default limit separates the finite elements from the infinite ones.
Separated Separate(const Ring& x, Int128 limit = kWideInfinity / 2);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_RULES_BOUNDS_H_

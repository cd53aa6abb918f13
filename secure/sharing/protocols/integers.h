#ifndef TRIBUTARY_SECURE_SHARING_PROTOCOLS_INTEGERS_H_
#define TRIBUTARY_SECURE_SHARING_PROTOCOLS_INTEGERS_H_

#include "secure/sharing/protocols/protocols.h"

// Exact functions on shares of integers. Those that divide round down.
namespace tributary::secret::integers {

Ring IsZero(const Ring& x, Span span = Span::kWord);

// Wraps `x` around into the range of an integer `dtype`.
Ring Wrap(const Ring& x, DType dtype);

// `bits` is at most 62.
Ring ShiftRight(const Ring& x, int bits);

// Requires magnitudes up to kCheckedBound. A divisor of zero counts as one.
Ring Divide(const Ring& a, const Ring& b);

// The rest require secrets that fit in an int64.

// `b` is a public Ring. Throws an Error if it has a zero.
Ring DivideByPublic(const Ring& a, const Ring& b);
// Returns 2 to the power of each exponent, as a public Ring. An exponent that is negative or above
// 64 counts as 64.
Ring PowersOfTwo(const Tensor& exponents);

Ring And(const Ring& a, const Ring& b, DType dtype);

}  // namespace tributary::secret::integers

#endif  // TRIBUTARY_SECURE_SHARING_PROTOCOLS_INTEGERS_H_

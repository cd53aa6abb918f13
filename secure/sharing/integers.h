#ifndef TRIBUTARY_SECURE_SHARING_INTEGERS_H_
#define TRIBUTARY_SECURE_SHARING_INTEGERS_H_

#include "secure/sharing/ring.h"

// Exact functions on shares of integers.
namespace tributary::secret::integers {

Ring IsZero(const Ring& x);

// What a narrower integer `dtype` keeps of `x`.
Ring Wrap(const Ring& x, DType dtype);

// The rest require magnitudes below 2^kValueBits, and round down.
Ring ShiftRight(const Ring& x, int bits);
// A divisor of zero counts as one.
Ring Divide(const Ring& a, const Ring& b);
// Throws an Error if a divisor is zero.
Ring DivideByPublic(const Ring& a, const Ring& b);

Ring And(const Ring& a, const Ring& b, DType dtype);

}  // namespace tributary::secret::integers

#endif  // TRIBUTARY_SECURE_SHARING_INTEGERS_H_

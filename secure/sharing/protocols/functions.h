#ifndef TRIBUTARY_SECURE_SHARING_PROTOCOLS_FUNCTIONS_H_
#define TRIBUTARY_SECURE_SHARING_PROTOCOLS_FUNCTIONS_H_

#include "secure/sharing/protocols/magnitude.h"

// Real functions on shares with the session's fraction bits, and with magnitudes below 2^62.
// docs/secrets.md has the domain and the error of each.
namespace tributary::secret::functions {

Ring Exp(const Ring& x);
Ring Log(const Ring& x);
Ring Sqrt(const Ring& x);
Ring Sigmoid(const Ring& x);
Ring Softplus(const Ring& x);
Ring Tanh(const Ring& x);
Ring Erf(const Ring& x);
Ring Sin(const Ring& x);
// Requires `x` from 0 to 1.
Ring Atan(const Ring& x);

Reciprocal Invert(const Ring& x);

}  // namespace tributary::secret::functions

#endif  // TRIBUTARY_SECURE_SHARING_PROTOCOLS_FUNCTIONS_H_

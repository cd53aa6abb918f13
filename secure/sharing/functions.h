#ifndef TRIBUTARY_SECURE_SHARING_FUNCTIONS_H_
#define TRIBUTARY_SECURE_SHARING_FUNCTIONS_H_

#include "secure/sharing/ring.h"

// Real functions on shares with the session's fraction bits. docs/secrets.md has the domain and
// the error of each.
namespace tributary::secret::functions {

Ring Exp(const Ring& x);
Ring Log(const Ring& x);
Ring Sqrt(const Ring& x);
Ring Sigmoid(const Ring& x);
Ring Softplus(const Ring& x);
Ring Tanh(const Ring& x);
Ring Erf(const Ring& x);
Ring Sin(const Ring& x);
// From 0 to 1.
Ring Atan(const Ring& x);

Ring Divide(const Ring& a, const Ring& b);
Ring DividePublic(const Tensor& a, const Ring& b);

}  // namespace tributary::secret::functions

#endif  // TRIBUTARY_SECURE_SHARING_FUNCTIONS_H_

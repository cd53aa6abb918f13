#ifndef TRIBUTARY_SECURE_SHARING_STORAGE_H_
#define TRIBUTARY_SECURE_SHARING_STORAGE_H_

#include "secure/sharing/ring/ring.h"

// Secrets as shares modulo 2^64, the form in which they are stored and revealed. Every party calls
// each of these at the same point. The words are right only if the session's RangeCheck then holds.
namespace tributary::secret {

struct Stored {
  Words share;
  // Whether a share from kLeastInfinite on stands for infinity. If not, none is infinite.
  bool may_be_infinite = true;
};

Stored Store(const Tensor& x);
Tensor Restore(const Stored& stored, DType dtype);

// Returns this party's share of the words that Decode turns into `x`.
Words ToDecode(const Tensor& x);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_STORAGE_H_

#ifndef TRIBUTARY_SECURE_SHARING_KIND_H_
#define TRIBUTARY_SECURE_SHARING_KIND_H_

#include <string>
#include <utility>

#include "secure/sharing/ring/ring.h"
#include "tensor/kind.h"
#include "tensor/ops/op.h"

namespace tributary::secret {

// What all parties know about the magnitude of a secret. It follows only from the program and its
// public values.
struct Extent {
  // Bounds the magnitude of every element in the ring. An int64 may exceed its dtype here, in upper
  // bits that wrapping around will drop.
  double bound = 0x1p128;
  // Whether it is a float that was combined with a public number beyond the range, such as the
  // infinity in an attention mask.
  bool may_be_infinite = false;
};

// The extent of a secret that its owner has just shared.
Extent InputExtent(DType dtype);

// A tensor of which this party has a share. Its ops run on the thread's Session.
struct Secret final : KindOf<Secret> {
  struct Parts {
    Parts(Ring ring, Extent known = {}, Ring positive = {})  // NOLINT(google-explicit-constructor)
        : share(std::move(ring)), extent(known), is_positive(std::move(positive)) {}

    Ring share;
    // The extent shrinks when the secret's range is checked, so that no secret is checked twice.
    // Only the session's thread may change it.
    mutable Extent extent;
    // A ReLU computes this comparison anyway, and keeps it here for its gradient.
    Ring is_positive;
    // What the same ops give on plain values, if the session checks numerics.
    Tensor plain;
    // If the secret is an input of the computation, this is its number, from 1. An input may keep
    // its mask until the computation ends.
    int input = 0;
  };

  explicit Secret(Parts own) : parts(std::move(own)) {}

  std::string name() const override { return "secret"; }
  Handled Handle(const BoundOp& call, Kinds kinds) const override;

  Parts parts;
};

// Makes a secret tensor. A dtype narrower than int64 determines the extent by itself.
Tensor FromShare(Secret::Parts parts, DType dtype);

// This party's share of a secret or a public tensor.
Ring ShareOf(const Tensor& x);

// Marks `x` as the input with that number, if it is a secret. All parties must use the same
// numbers.
Tensor AsInput(const Tensor& x, int number);

// Returns the tensor that replaces `x` in a rehearsal.
Tensor StandIn(const Tensor& x);

// Throws an Error unless `primitive` has a protocol for the secrets among `operands`.
void CheckSupported(const Op& primitive, std::span<const Operand> operands);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_KIND_H_

#ifndef TRIBUTARY_SECURE_SHARING_KIND_H_
#define TRIBUTARY_SECURE_SHARING_KIND_H_

#include <string>
#include <utility>

#include "secure/sharing/ring/ring.h"
#include "tensor/kind.h"
#include "tensor/ops/op.h"

namespace tributary::secret {

// What all parties know of a secret's size. It follows from the program and its public values
// alone.
struct Extent {
  // No element is larger in the ring. An int64 may have upper bits that wrapping around will drop.
  double bound = 0x1p128;
  // Whether it is a float that has met a public number beyond the range, such as a mask's infinity.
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
    // It shrinks when the secret is checked, so that no secret is checked twice. Only the thread of
    // its session may do that.
    mutable Extent extent;
    // A ReLU finds this on its way, and its gradient needs it.
    Ring is_positive;
    // What the same ops give on plain values, if the session checks numerics.
    Tensor plain;
    // From 1, if it is an input of the computation, and so may keep a mask until that ends.
    int input = 0;
  };

  explicit Secret(Parts own) : parts(std::move(own)) {}

  std::string name() const override { return "secret"; }
  Handled Handle(const BoundOp& call, Kinds kinds) const override;

  Parts parts;
};

// Where the dtype is a narrower one than int64, that settles the extent.
Tensor FromShare(Secret::Parts parts, DType dtype);

// This party's share of a secret or a public tensor.
Ring ShareOf(const Tensor& x);

// `x` as the input of that number, if it is a secret. All parties must number alike.
Tensor AsInput(const Tensor& x, int number);

// What stands for `x` in a rehearsal.
Tensor StandIn(const Tensor& x);

// Throws an Error unless `primitive` has a protocol for the secrets among `operands`.
void CheckSupported(const Op& primitive, std::span<const Operand> operands);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_KIND_H_

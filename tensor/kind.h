#ifndef TRIBUTARY_TENSOR_KIND_H_
#define TRIBUTARY_TENSOR_KIND_H_

#include <optional>
#include <span>
#include <string>
#include <utility>

#include "tensor/tensor.h"

namespace tributary {

class BoundOp;

// What a kind or a mode makes of an op: its results, or std::nullopt to decline it.
struct Handled : std::optional<Tensors> {
  using optional::optional;
  Handled(const Tensor& result)  // NOLINT(google-explicit-constructor)
      : optional(Tensors{result}) {}
};

// One object for each kind among an op's arguments, in the order in which they are asked.
using Kinds = std::span<const TensorKind* const>;

// What a tensor that is not dense carries. Its class is the kind, and derives from KindOf. An
// object is immutable, and is shared between threads.
class TensorKind {
 public:
  virtual ~TensorKind() = default;

  // The name that messages use, such as "ragged".
  virtual std::string name() const = 0;
  // An empty string keeps the layout or device of a plain tensor, or of the wrapped tensor.
  virtual std::string layout() const { return ""; }
  virtual std::string device() const { return ""; }

  // Is called once for each op that has an argument of this kind, on the leftmost such argument. An
  // op that all kinds decline runs by its definition in other ops, or fails if it is one of
  // RequiredOps().
  virtual Handled Handle(const BoundOp& /*call*/, Kinds /*kinds*/) const { return std::nullopt; }

  // If this is false, Handle is never called, not even a base class's. Ops then act on the tensor
  // that this one wraps.
  virtual bool overrides() const { return true; }

  // True if Handle only takes tensors apart, and puts them together, with primitives that have
  // derivatives. Autograd then records what Handle does, instead of the op that it was given.
  virtual bool lowers() const { return false; }

  // Two tensors with the same identity are certain to hold the same elements.
  virtual const void* identity() const { return this; }

  // Whether `other` is of this kind, or of one derived from it.
  virtual bool Includes(const TensorKind& other) const = 0;
  bool IsSameKind(const TensorKind& other) const {
    return Includes(other) && other.Includes(*this);
  }
};

// Declares the kind `Self`, derived from the kind `Base`: `class Mass : public KindOf<Mass>`.
template <typename Self, typename Base = TensorKind>
class KindOf : public Base {  // NOLINT(bugprone-crtp-constructor-accessibility): it inherits them.
 public:
  using Base::Base;

  bool Includes(const TensorKind& other) const override {
    return dynamic_cast<const Self*>(&other) != nullptr;
  }
};

// The name of the kind of `x`, or "plain" if it has none that takes part in ops.
inline std::string KindName(const Tensor& x) {
  return x.overrides() || x.is_wrapper() ? x.kind()->name() : "plain";
}

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_KIND_H_

#ifndef TRIBUTARY_TENSOR_RAGGED_KIND_H_
#define TRIBUTARY_TENSOR_RAGGED_KIND_H_

#include <string>
#include <utility>

#include "tensor/kind.h"
#include "tensor/ragged/rows.h"

namespace tributary::ragged {

// Turns each op into dense ones on values and offsets. It reaches those through primitives, so it
// is the same for a tensor in memory and for one that is being traced.
class Kind : public KindOf<Kind> {
 public:
  std::string name() const override { return "ragged"; }
  bool lowers() const override { return true; }
  Handled Handle(const BoundOp& call, Kinds kinds) const override;
};

// The kind of a ragged tensor in memory. Its parts have no history, since the tensor carries that.
struct Stored final : Kind {
  explicit Stored(Rows parts) : rows(std::move(parts)) {}
  std::string device() const override { return rows.values.device(); }

  Rows rows;
};

// The kind of the size of a ragged axis. In a shape it stands for these offsets, so that code which
// passes shapes around, as `tb.zeros(r.shape)` does, keeps rows apart.
struct Size final : Kind {
  explicit Size(Rows parts) : rows(std::move(parts)) {}

  Rows rows;
};

// The type of a ragged tensor whose values have that of `values`, and the inverse.
TensorSpec SpecAround(const TensorSpec& values);
TensorSpec SpecInside(const TensorSpec& ragged);

// Builds a ragged tensor without running an op. Throws unless dense offsets fit the values.
Tensor Store(const Tensor& values, const Tensor& offsets);
// The inverse of Store. Throws on a tensor that Store did not make.
const Rows& PartsOf(const Tensor& x);

}  // namespace tributary::ragged

#endif  // TRIBUTARY_TENSOR_RAGGED_KIND_H_

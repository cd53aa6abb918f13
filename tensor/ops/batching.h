#ifndef TRIBUTARY_TENSOR_OPS_BATCHING_H_
#define TRIBUTARY_TENSOR_OPS_BATCHING_H_

#include <vector>

#include "tensor/ops/op.h"

// The batching rules that follow from an op's structure. Like derivative rules, they are written in
// ordinary ops.
namespace tributary {

// What a batching rule sees. A mapped operand has the batch as an extra first axis, and so must the
// result. Any other operand is shared by the whole batch, as every size is.
struct Batch {
  const Op& op;
  const Tensors& operands;
  const std::vector<bool>& is_mapped;
  const Attributes& attributes;
  const Tensor& size;
  int rank;  // That of the result for one element.

  const Tensor& operator[](int operand) const { return operands[operand]; }
  // Returns an operand with the batch axis, along which a shared one is repeated.
  Tensor Whole(int operand) const;
  // Returns a mapped operand with axes of one after the batch axis, so that an element has `axes`.
  Tensor Aligned(int operand, int axes) const;
  // Returns the batch's size, followed by the op's own operands that give sizes.
  Shape Sizes() const;
  // Returns the first attribute, which must be an axis.
  int axis() const { return static_cast<int>(std::get<int64_t>(attributes[0])); }
};

// Returns `size` copies of `x`, along a new first axis.
Tensor Repeated(const Tensor& x, const Tensor& size);
// Returns `x` with its first axis cut into `size` parts of `each`.
Tensor Unmerged(const Tensor& x, const Tensor& size, const Tensor& each);

// For an element-wise op, whose operands broadcast.
Tensor BatchElementwise(const Batch& b);
// For an op that treats any leading axes as a batch already. Its sizes, if any, are the result's.
Tensor BatchLeadingAxes(const Batch& b);
// For an op whose first attribute names the axes along which its first `arrays` operands are read.
// It declines if another operand is mapped.
Tensor BatchAlongAxes(const Batch& b, size_t arrays);
inline Tensor BatchAllAlongAxes(const Batch& b) { return BatchAlongAxes(b, b.operands.size()); }
inline Tensor BatchFirstAlongAxes(const Batch& b) { return BatchAlongAxes(b, 1); }
// For an op whose arrays and result have images along their first axis, which the batch can join.
// The operand `weight` has no such axis, and the rule declines if it is mapped.
Tensor BatchImages(const Batch& b, int weight);
inline Tensor BatchAllImages(const Batch& b) { return BatchImages(b, -1); }
// For an op on segments of the first axis of its first `arrays` operands. It declines if the
// offsets are mapped.
Tensor BatchSegments(const Batch& b, size_t arrays);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_OPS_BATCHING_H_

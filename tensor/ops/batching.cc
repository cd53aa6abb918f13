#include "tensor/ops/batching.h"

#include <algorithm>
#include <utility>

#include "tensor/core_functions.h"
#include "tensor/dispatch.h"

namespace tributary {
namespace {

size_t ArrayCount(const Batch& b) { return ArrayOperandCount(b.op, b.operands.size()); }

bool IsMappedFrom(const Batch& b, size_t first) {
  return std::find(b.is_mapped.begin() + first, b.is_mapped.end(), true) != b.is_mapped.end();
}

Tensors WholeUpTo(const Batch& b, size_t arrays) {
  Tensors operands = b.operands;
  for (size_t i = 0; i < arrays; ++i) operands[i] = b.Whole(i);
  return operands;
}

}  // namespace

Tensor Repeated(const Tensor& x, const Tensor& size) {
  Shape shape = ShapeOf(x);
  shape.insert(shape.begin(), size);
  return BroadcastTo(x, shape);
}

Tensor Unmerged(const Tensor& x, const Tensor& size, const Tensor& each) {
  Shape shape = ShapeOf(x);
  shape[0] = each;
  shape.insert(shape.begin(), size);
  return Reshape(x, shape);
}

Tensor Batch::Whole(int operand) const {
  return is_mapped[operand] ? operands[operand] : Repeated(operands[operand], size);
}

Tensor Batch::Aligned(int operand, int axes) const {
  const Tensor& x = operands[operand];
  if (x.rank() == axes + 1) return x;
  Shape shape = ShapeOf(x);
  shape.insert(shape.begin() + 1, axes + 1 - x.rank(), 1);
  return Reshape(x, shape);
}

Shape Batch::Sizes() const {
  Shape sizes(operands.begin() + ArrayCount(*this), operands.end());
  sizes.insert(sizes.begin(), size);
  return sizes;
}

Tensor BatchElementwise(const Batch& b) {
  Tensors operands = b.operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (b.is_mapped[i]) operands[i] = b.Aligned(i, b.rank);
  }
  return Apply(b.op, std::move(operands), b.attributes);
}

Tensor BatchLeadingAxes(const Batch& b) {
  Tensors operands = WholeUpTo(b, ArrayCount(b));
  if (std::ranges::count(b.op.types, ArgumentKind::kShape, &ArgumentType::kind) > 0)
    operands.insert(operands.begin() + ArrayCount(b), b.size);
  return Apply(b.op, std::move(operands), b.attributes);
}

Tensor BatchAlongAxes(const Batch& b, size_t arrays) {
  if (IsMappedFrom(b, arrays)) return {};
  Attributes attributes = b.attributes;
  if (Dims* const axes = std::get_if<Dims>(attributes.data())) {
    for (int64_t& axis : *axes) ++axis;
  } else {
    ++std::get<int64_t>(attributes[0]);
  }
  return Apply(b.op, WholeUpTo(b, arrays), attributes);
}

Tensor BatchImages(const Batch& b, int weight) {
  if (weight >= 0 && b.is_mapped[weight]) return {};
  Tensors operands = b.operands;
  const int arrays = static_cast<int>(ArrayCount(b));
  Tensor images;
  for (int i = 0; i < arrays; ++i) {
    if (i == weight) continue;
    images = Dim(b.Whole(i), 1);
    operands[i] = Flatten(b.Whole(i), 0, 1);
  }
  if (std::ssize(operands) > arrays) operands[arrays] = b.size * operands[arrays];
  return Unmerged(Apply(b.op, std::move(operands), b.attributes), b.size, images);
}

Tensor BatchSegments(const Batch& b, size_t arrays) {
  if (IsMappedFrom(b, arrays)) return {};
  Tensors operands = b.operands;
  for (size_t i = 0; i < arrays; ++i) operands[i] = SwapAxes(b.Whole(i), 0, 1);
  return SwapAxes(Apply(b.op, std::move(operands), b.attributes), 0, 1);
}

}  // namespace tributary

#include "tensor/core_functions.h"
#include "tensor/cpu/windows/window.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"
#include "tensor/ops/nn/patches.h"

// Convolution and pooling for the kinds that decline them: the windows are gathered into an axis of
// their own, and then multiplied or reduced.
namespace tributary {
namespace {

using A = const Application&;

const Dims& IntsOf(A a, int attribute) { return std::get<Dims>(a.attributes[attribute]); }
Shape SizesOf(A a) { return {a.operands.end() - 4, a.operands.end()}; }

Patches ConvolutionPatches(A a, const Shape& image, const Shape& weight) {
  const Dims size = KnownDims({weight[2], weight[3]});
  return {{size, IntsOf(a, 0), IntsOf(a, 1), IntsOf(a, 2)}, image};
}

// `x`, with its groups on an axis of their own before `axis`.
Tensor Grouped(A a, const Tensor& x, int axis) {
  const int64_t groups = std::get<int64_t>(a.attributes[3]);
  Shape shape = ShapeOf(x);
  shape[axis] = FloorDivide(shape[axis], groups);
  shape.insert(shape.begin() + axis, groups);
  return Reshape(x, shape);
}
Tensor Weights(A a, const Tensor& weight) { return Grouped(a, Flatten(weight, 2, 3), 0); }
Tensor Outputs(A a, const Tensor& output) { return Grouped(a, Flatten(output, 2, 3), 1); }

Tensor Convolution(A a) {
  const Patches patches = ConvolutionPatches(a, ShapeOf(a[0]), ShapeOf(a[1]));
  const Tensor y = Einsum("ngcpk,gock->ngop", {Grouped(a, patches.Of(a[0]), 1), Weights(a, a[1])});
  return patches.Output(Flatten(y, 1, 2));
}

Tensor ConvolutionInput(A a) {
  const Tensor x = Einsum("gock,ngop->ngcpk", {Weights(a, a[0]), Outputs(a, a[1])});
  return ConvolutionPatches(a, SizesOf(a), ShapeOf(a[0])).AddedUp(Flatten(x, 1, 2));
}

Tensor ConvolutionWeight(A a) {
  const Tensor patches = ConvolutionPatches(a, ShapeOf(a[0]), SizesOf(a)).Of(a[0]);
  return Reshape(Einsum("ngcpk,ngop->gock", {Grouped(a, patches, 1), Outputs(a, a[1])}),
                 SizesOf(a));
}

Patches PoolPatches(A a, const Shape& image, bool repeats) {
  return {{IntsOf(a, 0), IntsOf(a, 1), IntsOf(a, 2), {1, 1}}, image, repeats};
}

template <bool kLargest>
Tensor Pool(A a) {
  const Patches patches = PoolPatches(a, ShapeOf(a[0]), kLargest);
  return patches.Output(kLargest ? Max(patches.Of(a[0]), 3) : Mean(patches.Of(a[0]), 3));
}

Tensor MaxPoolIndex(A a) {
  const Patches patches = PoolPatches(a, ShapeOf(a[0]), true);
  return patches.Output(patches.PlaceOf(ArgMax(patches.Of(a[0]), 3)));
}

Tensor AveragePoolInput(A a) {
  const Tensor shares = ExpandDims(Flatten(a[0], 2, 3), 3) / Product(IntsOf(a, 0));
  return PoolPatches(a, SizesOf(a), false).AddedUp(shares);
}

}  // namespace

void AddWindowFallbacks(OpTable& table) {
  table.AddFallback("ops.conv2d", Convolution);
  table.AddFallback("ops.conv2d_input", ConvolutionInput);
  table.AddFallback("ops.conv2d_weight", ConvolutionWeight);
  table.AddFallback("ops.max_pool2d", Pool<true>);
  table.AddFallback("ops.max_pool2d_index", MaxPoolIndex);
  table.AddFallback("ops.avg_pool2d", Pool<false>);
  table.AddFallback("ops.avg_pool2d_input", AveragePoolInput);
}

}  // namespace tributary

#include <algorithm>
#include <vector>

#include "tensor/dispatch.h"
#include "tensor/functions.h"
#include "tensor/kernels/window.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

// Convolution and pooling for the kinds that decline them: the windows are gathered into an axis of
// their own, and then multiplied or reduced.
namespace tributary {
namespace {

using A = const Application&;

Dims KnownDims(const Shape& shape) {
  Dims dims;
  for (const Tensor& size : shape)
    dims.push_back(RequireConstantInts(size, "for this kind of tensor, the size of an image")[0]);
  return dims;
}

// The windows over images of `image`, as arrays of [batch, channels, position, tap].
class Patches {
 public:
  // A tap in the padding reads zero or, if it `repeats`, another tap of its window.
  Patches(const Window& window, const Shape& image, bool repeats = false)
      : image_(KnownDims(image)),
        rows_(window.Positions(0, image_[2])),
        columns_(window.Positions(1, image_[3])) {
    const int64_t taps = window.size[0] * window.size[1];
    std::vector<int64_t> places(rows_ * columns_ * taps, area());
    for (int64_t position = 0; position < rows_ * columns_; ++position) {
      const std::span own(places.data() + position * taps, taps);
      window.ForEachTap(position / columns_, position % columns_, image_[2], image_[3],
                        [own](int64_t tap, int64_t place) { own[tap] = place; });
      if (repeats) std::ranges::replace(own, area(), std::ranges::min(own));
    }
    places_ = Tensor::Of<int64_t>({rows_ * columns_, taps}, places);
  }

  Tensor Of(const Tensor& images) const {
    return Take(PadAxis(Flatten(images, 2, 3), 2, 0, 1, "constant", 0), places_, 2);
  }
  // The transpose of that.
  Tensor AddedUp(const Tensor& patches) const {
    const Tensor zeros = Zeros({image_[0], image_[1], area() + 1}, patches.dtype());
    return Reshape(Narrow(Scatter(zeros, places_, patches, 2, true), 2, 0, area()), image_);
  }
  // Where in all the images the chosen tap of each window is.
  Tensor PlaceOf(const Tensor& taps) const {
    const Tensor firsts = Iota(rows_ * columns_) * places_.dims()[1];
    const Tensor planes = Reshape(Iota(image_[0] * image_[1]), {image_[0], image_[1], 1});
    return planes * area() + Take(places_, firsts + taps);
  }
  // [batch, channels, position] as images.
  Tensor Output(const Tensor& x) const {
    return Reshape(x, {image_[0], Dim(x, 1), rows_, columns_});
  }

 private:
  int64_t area() const { return image_[2] * image_[3]; }

  Dims image_;
  int64_t rows_;
  int64_t columns_;
  Tensor places_;
};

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

#ifndef TRIBUTARY_TENSOR_OPS_NN_PATCHES_H_
#define TRIBUTARY_TENSOR_OPS_NN_PATCHES_H_

#include "tensor/cpu/windows/window.h"
#include "tensor/ops/argument.h"

namespace tributary {

// The values of `shape`. Throws if only a run knows them.
Dims KnownDims(const Shape& shape);

// The windows over images of the shape `image`, as arrays of [batch, channels, position, tap].
class Patches {
 public:
  // A tap in the padding reads zero or, if it `repeats`, another tap of its window.
  Patches(const Window& window, Shape image, bool repeats = false);

  Tensor Of(const Tensor& images) const;
  // The transpose of Of: it adds each tap to the pixel that it was read from.
  Tensor AddedUp(const Tensor& patches) const;
  // Where in all the images the chosen tap of each window is.
  Tensor PlaceOf(const Tensor& taps) const;
  // [batch, channels, position] as images.
  Tensor Output(const Tensor& x) const;

 private:
  int64_t area() const { return plane_[0] * plane_[1]; }

  Shape image_;
  Dims plane_;
  int64_t rows_;
  int64_t columns_;
  Tensor places_;
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_OPS_NN_PATCHES_H_

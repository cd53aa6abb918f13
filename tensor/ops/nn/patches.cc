#include "tensor/ops/nn/patches.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "tensor/core_functions.h"
#include "tensor/ops/declare.h"

namespace tributary {

Dims KnownDims(const Shape& shape) {
  Dims dims;
  for (const Tensor& size : shape)
    dims.push_back(RequireConstantInts(size, "for this kind of tensor, the size of an image")[0]);
  return dims;
}

Patches::Patches(const Window& window, Shape image, bool repeats)
    : image_(std::move(image)),
      plane_(KnownDims({image_[2], image_[3]})),
      rows_(window.Positions(0, plane_[0])),
      columns_(window.Positions(1, plane_[1])) {
  const int64_t taps = window.size[0] * window.size[1];
  std::vector<int64_t> places(rows_ * columns_ * taps, area());
  for (int64_t position = 0; position < rows_ * columns_; ++position) {
    const std::span own(places.data() + position * taps, taps);
    window.ForEachTap(position / columns_, position % columns_, plane_[0], plane_[1],
                      [own](int64_t tap, int64_t place) { own[tap] = place; });
    if (repeats) std::ranges::replace(own, area(), std::ranges::min(own));
  }
  places_ = Tensor::Of<int64_t>({rows_ * columns_, taps}, places);
}

Tensor Patches::Of(const Tensor& images) const {
  return Take(PadAxis(Flatten(images, 2, 3), 2, 0, 1, "constant", 0), places_, 2);
}

Tensor Patches::AddedUp(const Tensor& patches) const {
  const Tensor zeros = Zeros({image_[0], image_[1], area() + 1}, patches.dtype());
  return Reshape(Narrow(Scatter(zeros, places_, patches, 2, true), 2, 0, area()), image_);
}

Tensor Patches::PlaceOf(const Tensor& taps) const {
  const Tensor firsts = Iota(rows_ * columns_) * places_.dims()[1];
  const Tensor planes = Reshape(Iota(image_[0] * image_[1]), {image_[0], image_[1], 1});
  return planes * area() + Take(places_, firsts + taps);
}

Tensor Patches::Output(const Tensor& x) const {
  return Reshape(x, {image_[0], Dim(x, 1), rows_, columns_});
}

}  // namespace tributary

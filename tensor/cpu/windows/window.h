#ifndef TRIBUTARY_TENSOR_CPU_WINDOWS_WINDOW_H_
#define TRIBUTARY_TENSOR_CPU_WINDOWS_WINDOW_H_

#include <cstdint>

#include "tensor/storage/spec.h"

namespace tributary {

// How a convolution or a pool slides over the height and width of an image.
struct Window {
  Dims size;
  Dims stride;
  Dims padding;  // Top, left, bottom, right.
  Dims dilation;

  // Throws unless the fields have two elements, padding four, and all are in range.
  void Check() const;

  // Positions along `axis` (0 or 1) of an image with that `extent`. Throws if none fits.
  int64_t Positions(int axis, int64_t extent) const;

  // Calls `visit(offset in the window, offset in the image)` for each element of the window at
  // (`row`, `column`) that lies inside an image of `height` by `width`.
  template <typename Visit>
  void ForEachTap(int64_t row, int64_t column, int64_t height, int64_t width,
                  const Visit& visit) const {
    for (int64_t i = 0; i < size[0]; ++i) {
      const int64_t y = row * stride[0] - padding[0] + i * dilation[0];
      if (y < 0 || y >= height) continue;
      for (int64_t j = 0; j < size[1]; ++j) {
        const int64_t x = column * stride[1] - padding[1] + j * dilation[1];
        if (x >= 0 && x < width) visit(i * size[1] + j, y * width + x);
      }
    }
  }
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_WINDOWS_WINDOW_H_

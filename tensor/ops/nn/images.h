#ifndef TRIBUTARY_TENSOR_OPS_NN_IMAGES_H_
#define TRIBUTARY_TENSOR_OPS_NN_IMAGES_H_

#include <string_view>

#include "tensor/core_functions.h"
#include "tensor/ops/declare.h"

// What convolution and pooling share. Images are [batch, channels, height, width].
namespace tributary {

inline void RequireImages(const TensorSpec& spec, std::string_view what) {
  RequireFloating(spec);
  RequireRank(spec, 4, what);
}

// One number stands for both the height and the width.
inline Dims Pair(const Dims& values) {
  return values.size() == 1 ? Dims{values[0], values[0]} : values;
}

// Top, left, bottom, right.
inline Dims BothSides(const Dims& padding) {
  const Dims pair = Pair(padding);
  Dims both = pair;
  both.insert(both.end(), pair.begin(), pair.end());
  return both;
}

// Turns a setting of a one-dimensional op into the same setting for an image of one row.
inline Dims ForOneRow(int64_t height, Dims width) {
  width.insert(width.begin(), height);
  return width;
}

// Lets `apply` take one image without a batch dimension.
template <typename Function>
Tensor Batched(const Tensor& x, const Function& apply) {
  return x.rank() == 3 ? Squeeze(apply(ExpandDims(x, 0)), Dims{0}) : apply(x);
}

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_OPS_NN_IMAGES_H_

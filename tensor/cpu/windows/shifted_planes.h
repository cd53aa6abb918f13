#ifndef TRIBUTARY_TENSOR_CPU_WINDOWS_SHIFTED_PLANES_H_
#define TRIBUTARY_TENSOR_CPU_WINDOWS_SHIFTED_PLANES_H_

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "tensor/cpu/windows/blocks.h"
#include "tensor/storage/spec.h"

namespace tributary {

// Copies of an image's channels, in which what one tap of a filter meets at the positions of a
// block is contiguous. Taps that meet mostly the same elements share a copy.
class ShiftedPlanes {
 public:
  // At position (r, c), a tap meets the element (r * steps[0] + down, c * steps[1] + right), or a
  // zero if that is outside the image.
  struct Tap {
    int64_t down, right;
  };

  // `images` is [batch, channels, height, width]. No block may be larger than `largest`.
  ShiftedPlanes(Dims images, const Dims& steps, std::span<const Tap> taps, const Block& largest);

  // The number of floats for one channel of one image, and where each tap's elements begin in them.
  int64_t size() const { return size_; }
  int64_t offset(int64_t tap) const { return offsets_[tap]; }

  // Whether the copies for this block have zeros, which Copy leaves alone. They are in the same
  // places for blocks that start at the same row and column.
  bool HasZeros(const Block& block) const;
  // Copies `count` channels, from number `first` on, for each image of the block in turn.
  void Copy(const float* images, const Block& block, int64_t first, int64_t count, float* to) const;

 private:
  // Each pair is for rows and for columns.
  struct Plane {
    std::array<int64_t, 2> start;
    std::array<int64_t, 2> extra;  // How far it reaches beyond the block.
    int64_t offset = 0;
  };
  // The rows or columns of a plane that are inside the image, and how many it has in all.
  struct Inside {
    int64_t first, count, first_in_image, all;
  };
  Inside InsideOf(const Plane& plane, const Block& block, int axis) const;

  Dims images_, steps_;
  int64_t columns_;
  std::vector<Plane> planes_;
  std::vector<int64_t> offsets_;
  int64_t size_ = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_WINDOWS_SHIFTED_PLANES_H_

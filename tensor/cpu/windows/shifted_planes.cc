#include "tensor/cpu/windows/shifted_planes.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tensor/cpu/float_moves.h"

namespace tributary {
namespace {

// Each plane starts at a cache line.
constexpr int64_t kLine = 16;

int64_t Remainder(int64_t x, int64_t by) { return (x % by + by) % by; }

}  // namespace

ShiftedPlanes::ShiftedPlanes(Dims images, const Dims& steps, std::span<const Tap> taps,
                             const Block& largest)
    : images_(std::move(images)), steps_(steps), columns_(largest.columns), offsets_(taps.size()) {
  // With several rows, a plane's rows must be as long as the block's, so taps share only downward.
  const int axis = largest.rows > 1 ? 0 : 1;
  const int64_t extent = axis == 0 ? largest.rows : largest.columns;
  const auto start_of = [&](size_t tap) { return std::array{taps[tap].down, taps[tap].right}; };
  std::vector<size_t> order(taps.size()), plane_of(taps.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, start_of);
  absl::flat_hash_map<std::pair<int64_t, int64_t>, size_t> latest;
  for (const size_t tap : order) {
    const std::array<int64_t, 2> start = start_of(tap);
    const auto [known, is_new] =
        latest.try_emplace({start[1 - axis], Remainder(start[axis], steps[axis])});
    const auto shift = [&, index = &known->second] {
      return (start[axis] - planes_[*index].start[axis]) / steps[axis];
    };
    if (is_new || shift() > planes_[known->second].extra[axis] + extent) {
      known->second = planes_.size();
      planes_.push_back({start});
    }
    planes_[known->second].extra[axis] = shift();
    plane_of[tap] = known->second;
    offsets_[tap] = shift() * (axis == 0 ? columns_ : 1);
  }
  for (Plane& plane : planes_) {
    const int64_t area = (largest.rows + plane.extra[0]) * (columns_ + plane.extra[1]);
    plane.offset = size_;
    size_ += (area + kLine - 1) / kLine * kLine;
  }
  // Channels that are an odd number of lines apart do not evict each other from the cache.
  size_ |= kLine;
  for (size_t tap = 0; tap < taps.size(); ++tap) offsets_[tap] += planes_[plane_of[tap]].offset;
}

ShiftedPlanes::Inside ShiftedPlanes::InsideOf(const Plane& plane, const Block& block,
                                              int axis) const {
  const int64_t step = steps_[axis],
                all = (axis == 0 ? block.rows : block.columns) + plane.extra[axis];
  const int64_t start = (axis == 0 ? block.row : block.column) * step + plane.start[axis];
  const auto before = [&](int64_t x) {
    return std::clamp<int64_t>(step == 1 ? x - start : (x - start + step - 1) / step, 0, all);
  };
  const int64_t first = before(0);
  return {first, before(images_[2 + axis]) - first, start + first * step, all};
}

bool ShiftedPlanes::HasZeros(const Block& block) const {
  return std::ranges::any_of(planes_, [&](const Plane& plane) {
    const Inside rows = InsideOf(plane, block, 0), columns = InsideOf(plane, block, 1);
    return rows.count < rows.all || columns.count < columns.all;
  });
}

void ShiftedPlanes::Copy(const float* images, const Block& block, int64_t first, int64_t count,
                         float* to) const {
  const int64_t width = images_[3], area = images_[2] * width;
  for (const Plane& plane : planes_) {
    const Inside rows = InsideOf(plane, block, 0), columns = InsideOf(plane, block, 1);
    if (rows.count == 0 || columns.count == 0) continue;
    ThreeAxes size = {count, rows.count, columns.count};
    if (columns.count == columns_ && columns_ * steps_[1] == width * steps_[0])
      size = {count, 1, rows.count * columns_};
    const float* from = images + (block.image * images_[1] + first) * area +
                        rows.first_in_image * width + columns.first_in_image;
    float* into = to + plane.offset + rows.first * columns_ + columns.first;
    // One call takes all the channels of an image, or else all the images of a channel.
    ThreeAxes from_strides = {area, steps_[0] * width, steps_[1]},
              into_strides = {size_, columns_, 1};
    int64_t calls = block.images, from_step = images_[1] * area, into_step = count * size_;
    if (calls > count) {
      std::swap(calls, size.planes);
      std::swap(from_step, from_strides.planes);
      std::swap(into_step, into_strides.planes);
    }
    for (int64_t i = 0; i < calls; ++i)
      CopyFloats(size, from + i * from_step, from_strides, into + i * into_step, into_strides);
  }
}

}  // namespace tributary

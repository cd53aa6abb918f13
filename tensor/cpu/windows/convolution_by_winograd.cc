#include <algorithm>
#include <utility>

#include "tensor/cpu/float_moves.h"
#include "tensor/cpu/linalg/thin_matmul.h"
#include "tensor/cpu/tiling.h"
#include "tensor/cpu/windows/blocks.h"
#include "tensor/cpu/windows/convolution.h"
#include "tensor/cpu/windows/winograd.h"

namespace tributary {
namespace {

using Side = Convolution::Side;
using winograd::kChannelStep;
using winograd::kPoints;
using winograd::Square;

int64_t CountSteps(int64_t size, int64_t step) { return (size + step - 1) / step; }
int64_t PadChannels(int64_t channels) { return CountSteps(channels, kChannelStep) * kChannelStep; }

// The squares of outputs that cover the images, in row-major order.
struct Tiling {
  explicit Tiling(const Convolution& c)
      : filter(static_cast<int>(c.weight[2])),
        step(winograd::OutputSide(filter)),
        rows(CountSteps(c.output[2], step)),
        columns(CountSteps(c.output[3], step)),
        count(c.output[0] * rows * columns) {}

  int filter;
  int64_t step, rows, columns, count;
};

constexpr int kAllPoints = kPoints * kPoints;

// A matrix for each point. They are not a whole number of pages apart, since they would then evict
// each other from the cache.
class PointMatrices {
 public:
  PointMatrices(int64_t rows, int64_t columns)
      : columns_(columns), stride_(rows * columns + kChannelStep) {}

  int64_t size() const { return stride_ * kAllPoints; }
  void Place(float*& scratch) { first_ = std::exchange(scratch, scratch + size()); }
  void Clear() const { std::fill_n(first_, size(), 0.0F); }
  float* operator[](int point) const { return first_ + point * stride_; }
  Square Row(int64_t row) const { return {first_ + row * columns_, kPoints * stride_, stride_}; }

 private:
  int64_t columns_, stride_;
  float* first_ = nullptr;
};

// What one block of tiles covers of the input or the output, with channels last and with zeros
// wherever a tile reaches beyond an image.
class TiledImages {
 public:
  TiledImages(const Convolution& c, Side side, const Tiling& tiling, const Block& largest)
      : dims_(side == Side::kInput ? c.input : c.output),
        padding_(side == Side::kInput ? c.window.padding : Dims{0, 0}),
        step_(tiling.step),
        overlap_(side == Side::kInput ? tiling.filter - 1 : 0),
        channels_(PadChannels(dims_[1])),
        row_((largest.columns * step_ + overlap_) * channels_),
        image_((largest.rows * step_ + overlap_) * row_),
        size_(largest.images * image_) {}

  int64_t channels() const { return channels_; }
  int64_t size() const { return size_; }
  void Place(float*& scratch) { first_ = std::exchange(scratch, scratch + size_); }
  // Read leaves the channels that are only padding alone.
  void ClearPadding() const {
    if (channels_ > dims_[1]) std::fill_n(first_, size_, 0.0F);
  }

  void Read(const float* plain, const Block& block) const {
    ForEachRow(block, [&](float* row, int64_t before, int64_t count, int64_t offset) {
      std::fill(row, row + before * channels_, 0.0F);
      std::fill(row + (before + count) * channels_, row + row_, 0.0F);
      if (count > 0)
        TransposeFloats(plain + offset, dims_[2] * dims_[3], row + before * channels_, channels_,
                        dims_[1], count);
    });
  }
  void Write(float* plain, const Block& block) const {
    ForEachRow(block, [&](const float* row, int64_t /*before*/, int64_t count, int64_t offset) {
      if (count > 0)
        TransposeFloats(row, channels_, plain + offset, dims_[2] * dims_[3], count, dims_[1]);
    });
  }

  // The tile's place is counted within its block.
  Square Tile(int64_t image, int64_t row, int64_t column) const {
    return {first_ + image * image_ + (row * row_ + column * channels_) * step_, row_, channels_};
  }

 private:
  // Calls `visit(row here, pixels before the image, pixels inside it, their offset in the plain
  // array)`.
  template <typename Visit>
  void ForEachRow(const Block& block, const Visit& visit) const {
    const int64_t rows = block.rows * step_ + overlap_, top = block.row * step_ - padding_[0];
    const int64_t columns = block.columns * step_ + overlap_,
                  left = block.column * step_ - padding_[1];
    const int64_t before = std::clamp<int64_t>(-left, 0, columns);
    const int64_t count = std::clamp<int64_t>(dims_[3] - left, before, columns) - before;
    InRuns(block.images * rows, ItemsPerTile(2 * row_), 1, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t image = line / rows, y = top + line % rows;
        visit(first_ + image * image_ + (y - top) * row_, before,
              y >= 0 && y < dims_[2] ? count : 0,
              ((block.image + image) * dims_[1] * dims_[2] + y) * dims_[3] + left + before);
      }
    });
  }

  Dims dims_, padding_;
  int64_t step_, overlap_, channels_, row_, image_, size_;
  float* first_ = nullptr;
};

// The weights' points. A row is an input channel, and a column an output channel. If the weights
// are `turned`, those two change places and each filter is reversed, which gives the transpose.
class FilterPoints {
 public:
  FilterPoints(const Dims& weight, bool turned)
      : filter_(weight[2]),
        taps_(filter_ * filter_),
        rows_(weight[turned ? 0 : 1]),
        columns_(weight[turned ? 1 : 0]),
        row_stride_(turned ? weight[1] * taps_ : taps_),
        column_stride_(turned ? taps_ : weight[1] * taps_),
        width_(PadChannels(columns_)),
        turned_(turned),
        transforms_(winograd::TransformsOf(Side::kWeight, static_cast<int>(filter_))),
        points_(PadChannels(rows_), width_) {}

  int64_t size() const { return points_.size(); }
  void Place(float*& scratch) { points_.Place(scratch); }
  const PointMatrices& points() const { return points_; }

  void Read(const float* weight) const {
    if (rows_ % kChannelStep != 0) points_.Clear();
    ForEachRow([&](int64_t row, const Square& taps, float* memory) {
      TransposeFloats(weight + row * row_stride_, column_stride_, memory, width_, columns_, taps_);
      transforms_.to_points(taps, points_.Row(row), width_);
    });
  }
  void Write(float* weight) const {
    ForEachRow([&](int64_t row, const Square& taps, const float* memory) {
      transforms_.from_points(taps, points_.Row(row), width_);
      TransposeFloats(memory, width_, weight + row * row_stride_, column_stride_, taps_, columns_);
    });
  }

 private:
  // Calls `visit(row, its taps, their memory)`.
  template <typename Visit>
  void ForEachRow(const Visit& visit) const {
    InRuns(rows_, ItemsPerTile(kAllPoints * width_), 1, [&](int64_t begin, int64_t end) {
      const TileScratch scratch(taps_ * width_ * sizeof(float));
      auto* const memory = reinterpret_cast<float*>(scratch.get());
      std::fill_n(memory, taps_ * width_, 0.0F);
      const Square taps = turned_
                              ? Square{memory + (taps_ - 1) * width_, -filter_ * width_, -width_}
                              : Square{memory, filter_ * width_, width_};
      for (int64_t row = begin; row < end; ++row) visit(row, taps, memory);
    });
  }

  int64_t filter_, taps_, rows_, columns_, row_stride_, column_stride_, width_;
  bool turned_;
  winograd::Transforms transforms_;
  PointMatrices points_;
};

// Takes a block of two sides to their points, multiplies those, and takes the third side back. Each
// thread has a copy of it, which points at that thread's memory.
class BlockKernel {
 public:
  BlockKernel(const Convolution& c, const Tiling& tiling, const Block& largest)
      : filter_(tiling.filter),
        of_x_(winograd::TransformsOf(Side::kInput, filter_)),
        of_y_(winograd::TransformsOf(Side::kOutput, filter_)),
        x_(c, Side::kInput, tiling, largest),
        y_(c, Side::kOutput, tiling, largest),
        x_points_(largest.size(), x_.channels()),
        y_points_(largest.size(), y_.channels()) {}

  size_t scratch_bytes() const {
    return (x_.size() + y_.size() + x_points_.size() + y_points_.size()) * sizeof(float);
  }

  BlockKernel In(float* scratch) const {
    BlockKernel copy = *this;
    [&](auto&... parts) { (parts.Place(scratch), ...); }(copy.x_, copy.y_, copy.x_points_,
                                                         copy.y_points_);
    copy.x_.ClearPadding();
    copy.y_.ClearPadding();
    return copy;
  }

  void Convolve(const Block& block, const float* x, const PointMatrices& w, bool clears_blanks,
                float* y) const {
    ToPoints(block, x, x_, of_x_, x_points_);
    ForEachPoint(block, [&](int64_t point) {
      MultiplyThin({block.size(), x_.channels(), y_.channels()}, x_points_[point], w[point],
                   y_points_[point]);
    });
    ForEachSquare(block, [&](int64_t tile, auto... place) {
      of_y_.from_points(y_.Tile(place...), y_points_.Row(tile), y_.channels());
      if (clears_blanks) winograd::ClearBlanks(x_.Tile(place...), filter_, y_.Tile(place...));
    });
    y_.Write(y, block);
  }

  void Correlate(const Block& block, const float* x, const float* y, bool adds,
                 const PointMatrices& w) const {
    ToPoints(block, x, x_, of_x_, x_points_);
    ToPoints(block, y, y_, of_y_, y_points_);
    ForEachPoint(block, [&](int64_t point) {
      MultiplyThin({x_.channels(), block.size(), y_.channels(), true}, x_points_[point],
                   y_points_[point], w[point], {adds ? w[point] : nullptr});
    });
  }

 private:
  // Calls `visit(tile, image, row, column)`. Threads that have no block of their own help here.
  template <typename Visit>
  void ForEachSquare(const Block& block, const Visit& visit) const {
    InRuns(block.images * block.rows, ItemsPerTile(kAllPoints * block.columns * x_.channels()), 1,
           [&](int64_t begin, int64_t end) {
             for (int64_t line = begin; line < end; ++line) {
               const int64_t image = line / block.rows, row = line % block.rows;
               for (int64_t column = 0; column < block.columns; ++column)
                 visit(line * block.columns + column, image, row, column);
             }
           });
  }

  template <typename Visit>
  void ForEachPoint(const Block& block, const Visit& visit) const {
    InRuns(kAllPoints, kTileTerms / (block.size() * x_.channels() * y_.channels()) + 1, 1,
           [&](int64_t begin, int64_t end) {
             for (int64_t point = begin; point < end; ++point) visit(point);
           });
  }

  void ToPoints(const Block& block, const float* plain, const TiledImages& images,
                const winograd::Transforms& transforms, const PointMatrices& points) const {
    images.Read(plain, block);
    ForEachSquare(block, [&](int64_t tile, auto... place) {
      transforms.to_points(images.Tile(place...), points.Row(tile), images.channels());
    });
  }

  int filter_;
  winograd::Transforms of_x_, of_y_;
  TiledImages x_, y_;
  PointMatrices x_points_, y_points_;
};

// A block's points stay in the second-level cache, unless so few tiles would not repay reading the
// weights' points.
Blocks ChooseBlocks(const Convolution& c, const Tiling& tiling) {
  constexpr int64_t kFloats = 1 << 17, kLeast = 48, kMost = 96;
  const int64_t fitting = kFloats / (kAllPoints * (c.input[1] + c.output[1]));
  return {c.input[0], tiling.rows, tiling.columns, std::clamp(fitting, kLeast, kMost), 1};
}

// The convolution whose output is the cotangent of the input of `c`, given turned weights.
Convolution Turned(Convolution c) {
  std::swap(c.input, c.output);
  for (int64_t& side : c.window.padding) side = c.weight[2] - 1 - side;
  return c;
}

Kernel Convolving(const Convolution& c, bool turned) {
  const Tiling tiling(c);
  const Blocks blocks = ChooseBlocks(c, tiling);
  const BlockKernel of_block(c, tiling, blocks.largest());
  const FilterPoints filters(c.weight, turned);
  const auto run = [=](const Buffers& buffers) {
    auto* scratch = reinterpret_cast<float*>(buffers.scratch);
    FilterPoints w = filters;
    w.Place(scratch);
    w.Read(buffers.in<float>(turned ? 0 : 1));
    InRunsWithScratch(blocks.count(), 1, 1,
                      {reinterpret_cast<std::byte*>(scratch), of_block.scratch_bytes()},
                      [&](int64_t begin, int64_t end, std::byte* memory) {
                        const BlockKernel own = of_block.In(reinterpret_cast<float*>(memory));
                        for (int64_t i = begin; i < end; ++i)
                          own.Convolve(blocks[i], buffers.in<float>(turned ? 1 : 0), w.points(),
                                       !turned, buffers.out<float>());
                      });
  };
  return {run, filters.size() * sizeof(float) + of_block.scratch_bytes()};
}

Kernel Correlating(const Convolution& c) {
  const Tiling tiling(c);
  const Blocks blocks = ChooseBlocks(c, tiling);
  const BlockKernel of_block(c, tiling, blocks.largest());
  const FilterPoints filters(c.weight, false);
  // Each run takes its own sums back from the points, so it needs enough tiles to outweigh that.
  const int64_t least_tiles =
      std::min<int64_t>(8 * c.weight[0] * c.weight[1] / (c.weight[0] + c.weight[1]), 256);
  return SumOfTiles(Cut::Even(blocks.count(), CountSteps(least_tiles, blocks.largest().size())),
                    Product(c.weight), filters.size() * sizeof(float) + of_block.scratch_bytes(),
                    [=](const Buffers& buffers, int64_t begin, int64_t end) {
                      auto* scratch = reinterpret_cast<float*>(buffers.scratch);
                      FilterPoints w = filters;
                      w.Place(scratch);
                      const BlockKernel own = of_block.In(scratch);
                      for (int64_t i = begin; i < end; ++i)
                        own.Correlate(blocks[i], buffers.in<float>(0), buffers.in<float>(1),
                                      i > begin, w.points());
                      w.Write(buffers.out<float>());
                    });
}

}  // namespace

bool GainsByWinograd(const Convolution& c) {
  // Below these sizes, the transforms of the images or of the weights cost more than is saved.
  constexpr int64_t kLeastChannels = 16, kLeastTiles = 64;
  const Window& window = c.window;
  const int64_t filter = c.weight[2];
  if ((filter != 3 && filter != 5) || c.weight[3] != filter || c.groups != 1 ||
      window.stride != Dims{1, 1} || window.dilation != Dims{1, 1} ||
      std::ranges::max(window.padding) >= filter || std::min(c.input[2], c.input[3]) < filter ||
      std::min(c.weight[0], c.weight[1]) < kLeastChannels) {
    return false;
  }
  const int64_t tiles = Tiling(c).count;
  const int64_t direct = Product(c.output) * c.weight[1] * filter * filter;
  const int64_t by_points =
      tiles * kAllPoints * PadChannels(c.weight[0]) * PadChannels(c.weight[1]);
  return tiles >= kLeastTiles && 2 * by_points <= direct;
}

Kernel ConvolutionByWinograd(const Convolution& convolution, Side result) {
  if (result == Side::kWeight) return Correlating(convolution);
  return result == Side::kOutput ? Convolving(convolution, false)
                                 : Convolving(Turned(convolution), true);
}

}  // namespace tributary

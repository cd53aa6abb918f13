#include <algorithm>
#include <utility>

#include "tensor/cpu/linalg/thin_matmul.h"
#include "tensor/cpu/transpose.h"
#include "tensor/cpu/windows/convolution.h"
#include "tensor/cpu/windows/winograd.h"

namespace tributary {
namespace {

using Side = Convolution::Side;
using winograd::kChannelStep;
using winograd::kPoints;
using winograd::Square;

// The points of about this many tiles stay in the second-level cache from transform to product.
constexpr int64_t kTilesAtOnce = 48;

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

// A matrix for each point. They are not a whole number of pages apart, since they would then evict
// each other from the cache.
class PointMatrices {
 public:
  PointMatrices(int64_t rows, int64_t columns)
      : columns_(columns), stride_(rows * columns + kChannelStep) {}

  int64_t size() const { return stride_ * kPoints * kPoints; }
  void Place(float*& scratch) { first_ = std::exchange(scratch, scratch + size()); }
  void Clear() const { std::fill_n(first_, size(), 0.0F); }
  float* operator[](int point) const { return first_ + point * stride_; }
  Square Row(int64_t row) const { return {first_ + row * columns_, kPoints * stride_, stride_}; }

 private:
  int64_t columns_, stride_;
  float* first_ = nullptr;
};

// The input or the output, with channels last and zeros wherever a tile reaches beyond an image.
class TiledImages {
 public:
  TiledImages(const Convolution& c, Side side, const Tiling& tiling)
      : dims_(side == Side::kInput ? c.input : c.output),
        tiling_(tiling),
        transforms_(winograd::TransformsOf(side, tiling.filter)),
        channels_(PadChannels(dims_[1])) {
    const bool is_input = side == Side::kInput;
    const int64_t overlap = is_input ? tiling.filter - 1 : 0;
    row_ = (tiling.columns * tiling.step + overlap) * channels_;
    image_ = (tiling.rows * tiling.step + overlap) * row_;
    corner_ = is_input ? c.window.padding[0] * row_ + c.window.padding[1] * channels_ : 0;
  }

  int64_t channels() const { return channels_; }
  int64_t size() const { return dims_[0] * image_; }
  void Place(float*& scratch) { first_ = std::exchange(scratch, scratch + size()); }
  void Clear() const { std::fill_n(first_, size(), 0.0F); }

  void Read(const float* plain) const {
    Clear();
    ForEachRow([&](int64_t offset, float* row) {
      TransposeFloats(plain + offset, dims_[2] * dims_[3], row, channels_, dims_[1], dims_[3]);
    });
  }
  void Write(float* plain) const {
    ForEachRow([&](int64_t offset, const float* row) {
      TransposeFloats(row, channels_, plain + offset, dims_[2] * dims_[3], dims_[3], dims_[1]);
    });
  }

  // Moves `count` tiles, from `first` on, to the rows of `points` or back.
  void Transform(int64_t first, int64_t count, const PointMatrices& points, bool is_back) const {
    const winograd::Transform transform = is_back ? transforms_.from_points : transforms_.to_points;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t line = (first + i) / tiling_.columns, column = (first + i) % tiling_.columns;
      float* const tile =
          At(line / tiling_.rows, line % tiling_.rows * tiling_.step, column * tiling_.step);
      transform({tile, row_, channels_}, points.Row(i), channels_);
    }
  }

  // Makes exactly zero the outputs that see only zeros in `input`. The rounding errors of the rest
  // of their tile would otherwise pass a ReLU, and bring a gradient to the bias.
  void ClearBlanks(const TiledImages& input) const {
    const int64_t width = tiling_.filter * input.channels_;
    const auto is_blank = [&](const float* window) {
      for (int row = 0; row < tiling_.filter; ++row, window += input.row_) {
        if (std::any_of(window, window + width, [](float x) { return x != 0; })) return false;
      }
      return true;
    };
    for (int64_t image = 0; image < dims_[0]; ++image) {
      for (int64_t y = 0; y < dims_[2]; ++y) {
        for (int64_t x = 0; x < dims_[3]; ++x) {
          if (is_blank(input.At(image, y, x))) std::fill_n(At(image, y, x), channels_, 0.0F);
        }
      }
    }
  }

 private:
  // Counted from the corner of the padding.
  float* At(int64_t image, int64_t y, int64_t x) const {
    return first_ + image * image_ + y * row_ + x * channels_;
  }

  // Calls `visit(offset in the plain array, the same row here)`.
  template <typename Visit>
  void ForEachRow(const Visit& visit) const {
    for (int64_t image = 0; image < dims_[0]; ++image) {
      for (int64_t y = 0; y < dims_[2]; ++y) {
        visit((image * dims_[1] * dims_[2] + y) * dims_[3], At(image, y, 0) + corner_);
      }
    }
  }

  Dims dims_;
  Tiling tiling_;
  winograd::Transforms transforms_;
  int64_t channels_, row_, image_, corner_;
  float* first_ = nullptr;
};

// The weights' points. A row is an output channel if `by_output`, and else an input channel.
class FilterPoints {
 public:
  FilterPoints(const Dims& weight, bool by_output)
      : filter_(weight[2]),
        taps_(filter_ * filter_),
        rows_(weight[by_output ? 0 : 1]),
        columns_(weight[by_output ? 1 : 0]),
        row_stride_(by_output ? weight[1] * taps_ : taps_),
        column_stride_(by_output ? taps_ : weight[1] * taps_),
        width_(PadChannels(columns_)),
        transforms_(winograd::TransformsOf(Side::kWeight, static_cast<int>(filter_))),
        points_(PadChannels(rows_), width_) {}

  int64_t size() const { return points_.size() + taps_ * width_; }
  void Place(float*& scratch) {
    points_.Place(scratch);
    taps_of_row_ = {std::exchange(scratch, scratch + taps_ * width_), filter_ * width_, width_};
  }
  const PointMatrices& points() const { return points_; }

  void Read(const float* weight) const {
    if (rows_ % kChannelStep != 0) points_.Clear();
    std::fill_n(taps_of_row_.first, taps_ * width_, 0.0F);
    for (int64_t row = 0; row < rows_; ++row) {
      TransposeFloats(weight + row * row_stride_, column_stride_, taps_of_row_.first, width_,
                      columns_, taps_);
      transforms_.to_points(taps_of_row_, points_.Row(row), width_);
    }
  }
  void Write(float* weight) const {
    for (int64_t row = 0; row < rows_; ++row) {
      transforms_.from_points(taps_of_row_, points_.Row(row), width_);
      TransposeFloats(taps_of_row_.first, width_, weight + row * row_stride_, column_stride_, taps_,
                      columns_);
    }
  }

 private:
  int64_t filter_, taps_, rows_, columns_, row_stride_, column_stride_, width_;
  winograd::Transforms transforms_;
  PointMatrices points_;
  Square taps_of_row_{};
};

// Takes two sides to their points, multiplies those, and takes the third side back.
class WinogradKernel {
 public:
  WinogradKernel(const Convolution& c, Side result)
      : result_(result),
        tiling_(c),
        x_(c, Side::kInput, tiling_),
        y_(c, Side::kOutput, tiling_),
        w_(c.weight, result == Side::kInput),
        x_points_(kTilesAtOnce, x_.channels()),
        y_points_(kTilesAtOnce, y_.channels()) {}

  size_t scratch_bytes() const {
    return (x_.size() + y_.size() + w_.size() + x_points_.size() + y_points_.size()) *
           sizeof(float);
  }

  void operator()(const Buffers& buffers) {
    auto* scratch = reinterpret_cast<float*>(buffers.scratch);
    [&](auto&... parts) { (parts.Place(scratch), ...); }(x_, y_, w_, x_points_, y_points_);
    const auto* const first = buffers.in<float>(0);
    const auto* const second = buffers.in<float>(1);
    result_ == Side::kInput ? x_.Clear() : x_.Read(first);
    result_ == Side::kWeight ? w_.points().Clear()
                             : w_.Read(result_ == Side::kInput ? first : second);
    if (result_ != Side::kOutput) y_.Read(second);

    for (int64_t tile = 0; tile < tiling_.count; tile += kTilesAtOnce) {
      const int64_t count = std::min(kTilesAtOnce, tiling_.count - tile);
      if (result_ != Side::kInput) x_.Transform(tile, count, x_points_, false);
      if (result_ != Side::kOutput) y_.Transform(tile, count, y_points_, false);
      for (int point = 0; point < kPoints * kPoints; ++point) Multiply(point, count);
      if (result_ == Side::kInput) x_.Transform(tile, count, x_points_, true);
      if (result_ == Side::kOutput) y_.Transform(tile, count, y_points_, true);
    }

    if (result_ == Side::kOutput) y_.ClearBlanks(x_);
    auto* const out = buffers.out<float>();
    result_ == Side::kWeight ? w_.Write(out) : (result_ == Side::kInput ? x_ : y_).Write(out);
  }

 private:
  void Multiply(int point, int64_t tiles) const {
    float* const x = x_points_[point];
    float* const w = w_.points()[point];
    float* const y = y_points_[point];
    const int64_t inputs = x_.channels(), outputs = y_.channels();
    if (result_ == Side::kOutput) MultiplyThin({tiles, inputs, outputs}, x, w, y);
    if (result_ == Side::kInput) MultiplyThin({tiles, outputs, inputs}, y, w, x);
    if (result_ == Side::kWeight) MultiplyThin({inputs, tiles, outputs, true}, x, y, w, {w});
  }

  Side result_;
  Tiling tiling_;
  TiledImages x_, y_;
  FilterPoints w_;
  PointMatrices x_points_, y_points_;
};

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
      tiles * kPoints * kPoints * PadChannels(c.weight[0]) * PadChannels(c.weight[1]);
  return tiles >= kLeastTiles && 2 * by_points <= direct;
}

Kernel ConvolutionByWinograd(const Convolution& convolution, Side result) {
  const WinogradKernel kernel(convolution, result);
  // A call points its own copy at its scratch memory.
  return {[kernel](const Buffers& buffers) { WinogradKernel{kernel}(buffers); },
          kernel.scratch_bytes()};
}

}  // namespace tributary

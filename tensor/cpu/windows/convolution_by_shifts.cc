#include <algorithm>
#include <vector>

#include "tensor/cpu/linalg/thin_matmul.h"
#include "tensor/cpu/windows/convolution.h"

namespace tributary {
namespace {

// A matrix with a row for each weight of a filter: one image's channel, as that weight meets it.
class ShiftedImage {
 public:
  explicit ShiftedImage(const Convolution& c)
      : channels_(c.input[1]),
        area_(c.input[2] * c.input[3]),
        taps_(c.weight[2] * c.weight[3]),
        positions_(c.output[2] * c.output[3]),
        stride_(c.window.stride[1]) {
    const Window& window = c.window;
    for (int64_t tap = 0; tap < taps_; ++tap) {
      const int64_t down = tap / c.weight[3] * window.dilation[0] - window.padding[0];
      const int64_t right = tap % c.weight[3] * window.dilation[1] - window.padding[1];
      const auto columns_before = [&](int64_t x) {
        return std::clamp<int64_t>((x - right + stride_ - 1) / stride_, 0, c.output[3]);
      };
      const int64_t first = columns_before(0), count = columns_before(c.input[3]) - first;
      for (int64_t row = 0; row < c.output[2] && count > 0; ++row) {
        const int64_t y = row * window.stride[0] + down;
        if (y < 0 || y >= c.input[2]) continue;
        runs_.push_back({y * c.input[3] + first * stride_ + right,
                         tap * positions_ + row * c.output[3] + first, count});
      }
    }
  }

  int64_t rows() const { return channels_ * taps_; }
  int64_t positions() const { return positions_; }

  // Leaves alone the elements that are padding.
  void Gather(const float* images, int64_t image, float* matrix) const {
    for (int64_t channel = 0; channel < channels_; ++channel) {
      const float* const from = images + (image * channels_ + channel) * area_;
      float* const to = matrix + channel * taps_ * positions_;
      for (const Run& run : runs_) {
        if (stride_ == 1) {
          std::copy_n(from + run.from, run.count, to + run.to);
        } else {
          for (int64_t i = 0; i < run.count; ++i) to[run.to + i] = from[run.from + i * stride_];
        }
      }
    }
  }

 private:
  struct Run {
    int64_t from, to, count;
  };

  int64_t channels_, area_, taps_, positions_, stride_;
  std::vector<Run> runs_;  // The runs of the first channel.
};

}  // namespace

bool HasFewChannels(const Convolution& c) {
  constexpr int64_t kVector = 8, kMostElements = 1 << 17;
  return c.groups == 1 && c.input[1] < kVector &&
         c.weight[1] * c.weight[2] * c.weight[3] <= kMostElements / (c.output[2] * c.output[3]);
}

Kernel ConvolutionByShifts(const Convolution& c, Convolution::Side result) {
  const ShiftedImage shifted(c);
  const int64_t rows = shifted.rows(), positions = shifted.positions();
  const int64_t images = c.output[0], filters = c.output[1];
  return {[=](const Buffers& buffers) {
            auto* const matrix = reinterpret_cast<float*>(buffers.scratch);
            const auto* const second = buffers.in<float>(1);
            auto* const out = buffers.out<float>();
            std::fill_n(matrix, rows * positions, 0.0F);
            for (int64_t image = 0; image < images; ++image) {
              shifted.Gather(buffers.in<float>(0), image, matrix);
              const int64_t y = image * filters * positions;
              if (result == Convolution::kOutput) {
                MultiplyThin({filters, rows, positions}, second, matrix, out + y);
              } else {
                MultiplyThin({filters, positions, rows, false, true}, second + y, matrix, out,
                             {image > 0 ? out : nullptr});
              }
            }
          },
          rows * positions * sizeof(float)};
}

}  // namespace tributary

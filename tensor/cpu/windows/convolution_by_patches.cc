#include <algorithm>
#include <utility>
#include <vector>

#include "tensor/cpu/linalg/thin_matmul.h"
#include "tensor/cpu/onednn.h"
#include "tensor/cpu/strided.h"
#include "tensor/cpu/windows/convolution.h"
#include "tensor/storage/block_cache.h"

namespace tributary {
namespace {

void Multiply(const ProductShape& s, const float* a, const float* b, float* c) {
  IsThin(s) ? MultiplyThin(s, a, b, c)
            : onednn::Gemm({a, s.transpose_a, s.transpose_a ? s.m : s.k},
                           {b, s.transpose_b, s.transpose_b ? s.k : s.n}, {c, s.n}, s.m, s.k, s.n);
}

// Reads each of `count` matrices transposed.
StridedReader Transposing(int64_t count, int64_t rows, int64_t columns) {
  return {DType::kFloat32, {count, columns, rows}, {rows * columns, 1, columns}};
}

// A matrix with a row for each position in each image, of what the filters see there.
class PatchMatrix {
 public:
  explicit PatchMatrix(const Convolution& c)
      : images_(c.input[0]),
        channels_(c.input[1]),
        area_(c.input[2] * c.input[3]),
        positions_(c.output[2] * c.output[3]),
        taps_(c.weight[2] * c.weight[3]) {
    for (int64_t position = 0; position < positions_; ++position) {
      c.window.ForEachTap(position / c.output[3], position % c.output[3], c.input[2], c.input[3],
                          [&](int64_t tap, int64_t pixel) {
                            links_.emplace_back(position * columns() + tap, pixel);
                          });
    }
  }

  int64_t positions() const { return positions_; }
  int64_t rows() const { return images_ * positions_; }
  int64_t columns() const { return channels_ * taps_; }

  void Gather(const float* x, float* patches) const {
    std::fill_n(patches, rows() * columns(), 0.0F);
    ForEachLink([=](int64_t in_patches, int64_t in_x) { patches[in_patches] = x[in_x]; });
  }
  void AddUp(const float* patches, float* x) const {
    std::fill_n(x, images_ * channels_ * area_, 0.0F);
    ForEachLink([=](int64_t in_patches, int64_t in_x) { x[in_x] += patches[in_patches]; });
  }

 private:
  template <typename Visit>
  void ForEachLink(const Visit& visit) const {
    for (int64_t image = 0; image < images_; ++image) {
      for (const auto [in_patches, pixel] : links_) {
        const int64_t first = image * positions_ * columns() + in_patches;
        for (int64_t channel = 0; channel < channels_; ++channel)
          visit(first + channel * taps_, (image * channels_ + channel) * area_ + pixel);
      }
    }
  }

  int64_t images_, channels_, area_, positions_, taps_;
  // For the first channel of the first image: offsets in the matrix, and in the image.
  std::vector<std::pair<int64_t, int64_t>> links_;
};

}  // namespace

bool HasFewPositions(const Convolution& c) {
  return c.groups == 1 && c.output[0] * c.output[2] * c.output[3] <= c.weight[0];
}

Kernel ConvolutionByPatches(const Convolution& c, Convolution::Side result) {
  const PatchMatrix matrix(c);
  const int64_t rows = matrix.rows(), columns = matrix.columns();
  const int64_t images = c.output[0], filters = c.output[1];
  const StridedReader transposed = result == Convolution::kOutput
                                       ? Transposing(images, matrix.positions(), filters)
                                       : Transposing(images, filters, matrix.positions());
  const size_t patch_bytes = AlignUp(rows * columns * sizeof(float));
  return {[=](const Buffers& buffers) {
            auto* const patches = reinterpret_cast<float*>(buffers.scratch);
            // The output or its cotangent, with a row for each row of the patches.
            auto* const y = reinterpret_cast<float*>(buffers.scratch + patch_bytes);
            const auto* const first = buffers.in<float>(0);
            const auto* const second = buffers.in<float>(1);
            auto* const out = buffers.out<float>();
            if (result != Convolution::kInput) matrix.Gather(first, patches);
            if (result == Convolution::kOutput) {
              Multiply({rows, columns, filters, false, true}, patches, second, y);
              return transposed.Read(y, 0, rows * filters, out);
            }
            transposed.Read(second, 0, rows * filters, y);
            if (result == Convolution::kWeight)
              return Multiply({filters, rows, columns, true, false}, y, patches, out);
            Multiply({rows, filters, columns, false, false}, y, first, patches);
            matrix.AddUp(patches, out);
          },
          patch_bytes + rows * filters * sizeof(float)};
}

}  // namespace tributary

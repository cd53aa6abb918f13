#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "tensor/cpu/float_moves.h"
#include "tensor/cpu/tiling.h"
#include "tensor/cpu/windows/blocks.h"
#include "tensor/cpu/windows/convolution.h"
#include "tensor/cpu/windows/direct.h"
#include "tensor/cpu/windows/shifted_planes.h"

namespace tributary {
namespace {

using Side = Convolution::Side;

constexpr int64_t kVector = 16;
// Threads take a multiple of this many rows of the weights, which fill whole tiles of registers.
constexpr int64_t kRowStep = 12;

int64_t CountSteps(int64_t size, int64_t step) { return (size + step - 1) / step; }

// A convolution, or its transpose, as sums of taps on a grid of positions. With strides, the
// transpose has several phases. Each has some of the taps, and gives every so many pixels.
struct Sweep {
  Sweep(const Convolution& c, bool is_transposed)
      : source(is_transposed ? c.output : c.input),
        result(is_transposed ? c.input : c.output),
        steps(is_transposed ? Dims{1, 1} : c.window.stride),
        spacing(is_transposed ? c.window.stride : Dims{1, 1}),
        phases{std::min(spacing[0], result[2]), std::min(spacing[1], result[3])},
        grid{CountSteps(result[2], spacing[0]), CountSteps(result[3], spacing[1])} {
    for (int64_t weight = 0; weight < c.weight[2] * c.weight[3]; ++weight) {
      Dims reach = {weight / c.weight[3], weight % c.weight[3]}, phase = {0, 0};
      for (const int axis : {0, 1}) {
        reach[axis] = reach[axis] * c.window.dilation[axis] - c.window.padding[axis];
        if (!is_transposed) continue;
        phase[axis] = (reach[axis] % spacing[axis] + spacing[axis]) % spacing[axis];
        reach[axis] = (phase[axis] - reach[axis]) / spacing[axis];
      }
      if (phase[0] >= phases[0] || phase[1] >= phases[1]) continue;
      taps.push_back({reach[0], reach[1]});
      uses.push_back({weight, phase[0] * phases[1] + phase[1]});
    }
  }

  struct Use {
    int64_t weight, phase;
  };

  Dims source, result;
  Dims steps;    // In the source, from one position to the next.
  Dims spacing;  // The same in the result.
  Dims phases, grid;
  std::vector<ShiftedPlanes::Tap> taps;
  std::vector<Use> uses;  // By tap.
};

// Goes through the images a block at a time. A unit of its work is a block of some groups.
class DirectKernel {
 public:
  DirectKernel(const Convolution& c, Side result)
      : sweep_(c, result == Side::kInput),
        groups_(c.groups),
        channels_(sweep_.source[1] / groups_),
        rows_(sweep_.result[1] / groups_),
        blocks_(ChooseBlocks(result)),
        planes_(sweep_.source, sweep_.steps, sweep_.taps, blocks_.largest()),
        terms_(Product(sweep_.phases)),
        filter_(c.weight[2] * c.weight[3]),
        weight_row_(result == Side::kInput ? filter_ : channels_ * filter_) {
    // Groups with few channels go together, while their planes fit the first-level cache.
    constexpr int64_t kFirstLevel = 1 << 12;
    const int64_t of_group = blocks_.largest().images * channels_ * planes_.size();
    groups_at_once_ = std::clamp<int64_t>(kFirstLevel / of_group, 1, groups_);
    plane_floats_ = groups_at_once_ * of_group + direct::kOverrun;
    // A filter of one tap needs no copy, if whole vectors never reach beyond the images.
    const Block& block = blocks_.largest();
    const int64_t area = sweep_.source[2] * sweep_.source[3];
    reads_in_place_ = filter_ == 1 && c.window.stride == Dims{1, 1} &&
                      c.window.padding == Dims(4, 0) &&
                      (result == Side::kWeight ||
                       (area % kVector == 0 && block.rows * block.columns % kVector == 0));
    channel_stride_ = reads_in_place_ ? area : planes_.size();
    const int64_t weight_channel = result == Side::kInput ? rows_ * filter_ : filter_;
    for (int64_t channel = 0; channel < channels_; ++channel) {
      for (size_t tap = 0; tap < sweep_.uses.size(); ++tap) {
        const auto [weight, phase] = sweep_.uses[tap];
        terms_[phase].push_back(
            {channel * weight_channel + weight, channel * channel_stride_ + planes_.offset(tap)});
      }
    }
  }

  const Blocks& blocks() const { return blocks_; }
  size_t scratch_bytes() const {
    return (plane_floats_ + (IsWoven() ? sweep_.phases[1] * PhaseSize() : 0)) * sizeof(float);
  }

  // Computes the output, or the input's cotangent, for that many images.
  void Convolve(const float* sources, const float* weights, int64_t images, float* results,
                std::byte* scratch) const {
    const Blocks blocks = blocks_.OfBatch(images);
    ForEachUnit(sources, blocks, 0, blocks.count(), true, scratch,
                [&](const Block& block, int64_t group, const direct::Sums& sums,
                    const float* planes, float* phases) {
                  const float* const own = weights + group * sums.weight_group;
                  float* const to = results + OffsetOf(block, group);
                  IsWoven() ? ByPhases(block, sums, own, planes, phases, to)
                            : Compute(sums, own, planes, to);
                });
  }

  // Computes the weights' cotangent for the blocks from `begin` up to `end`.
  void Correlate(const float* inputs, const float* outputs, int64_t begin, int64_t end,
                 float* weights, std::byte* scratch) const {
    std::fill_n(weights, groups_ * rows_ * weight_row_, 0.0F);
    ForEachUnit(inputs, blocks_, begin, end, false, scratch,
                [&](const Block& block, int64_t group, const direct::Sums& sums,
                    const float* planes, float* /*phases*/) {
                  InRows(sums, [&](const direct::Sums& part, int64_t row) {
                    direct::AddToWeights(
                        part, planes, outputs + OffsetOf(block, group) + row * part.result_row,
                        weights + group * part.weight_group + row * part.weight_row);
                  });
                });
  }

 private:
  // A block's planes stay in the second-level cache. The weights' cotangent has a cost for each
  // block, and so takes larger ones.
  Blocks ChooseBlocks(Side result) const {
    constexpr int64_t kLeast = 256, kMost = 1024;
    // Many groups of one image lie together in memory, as one group of many images does not.
    if (groups_ > 1 && result != Side::kWeight && Product(sweep_.grid) <= kLeast)
      return {sweep_.result[0], sweep_.grid[0], sweep_.grid[1],
              std::max(Product(sweep_.grid), 4 * kVector), kVector};
    const int64_t floats = result == Side::kWeight ? 1 << 17 : 1 << 16;
    const Block usual = {.rows = std::min(sweep_.grid[0], kMost), .columns = kMost};
    const int64_t copies = ShiftedPlanes(sweep_.source, sweep_.steps, sweep_.taps, usual).size() /
                           (usual.rows * kMost);
    return {sweep_.result[0], sweep_.grid[0], sweep_.grid[1],
            std::clamp(floats / (channels_ * std::max<int64_t>(copies, 1)), kLeast, kMost),
            kVector};
  }

  bool IsWoven() const { return sweep_.spacing != Dims{1, 1}; }
  int64_t PhaseSize() const { return blocks_.largest().size() * groups_at_once_ * rows_; }

  // Of the first result of a unit.
  int64_t OffsetOf(const Block& block, int64_t group) const {
    const Dims& dims = sweep_.result;
    return ((block.image * dims[1] + group * rows_) * dims[2] + block.row * sweep_.spacing[0]) *
               dims[3] +
           block.column * sweep_.spacing[1];
  }

  // Calls `visit(block, first group, sums, planes, memory for phases)` on each unit of the blocks
  // from `begin` up to `end`. Unless it `shares_blocks`, one thread takes all the blocks of a
  // group, in order.
  template <typename Visit>
  void ForEachUnit(const float* sources, const Blocks& blocks, int64_t begin, int64_t end,
                   bool shares_blocks, std::byte* scratch, const Visit& visit) const {
    const int64_t chunks = CountSteps(groups_, groups_at_once_), count = end - begin;
    const int64_t area = sweep_.result[2] * sweep_.result[3];
    const int64_t terms = PhaseSize() * (channels_ * filter_ + kVector);
    InRunsWithScratch(
        chunks * count, kTileTerms / terms + 1, shares_blocks ? 1 : count,
        {scratch, scratch_bytes()}, [&](int64_t first, int64_t last, std::byte* memory) {
          auto* const planes = reinterpret_cast<float*>(memory);
          Block before = {.row = -1};
          for (int64_t unit = first; unit < last; ++unit) {
            const Block block = blocks[begin + (shares_blocks ? unit / chunks : unit % count)];
            const int64_t group = (shares_blocks ? unit % chunks : unit / count) * groups_at_once_;
            const int64_t groups = std::min(groups_at_once_, groups_ - group);
            if ((block.row != before.row || block.column != before.column) &&
                planes_.HasZeros(block))
              std::fill_n(planes, plane_floats_, 0.0F);
            before = block;
            if (!reads_in_place_)
              planes_.Copy(sources, block, group * channels_, groups * channels_, planes);
            const int64_t of_group = channels_ * channel_stride_;
            const int64_t first_source = (block.image * groups_ + group) * of_group +
                                         block.row * sweep_.source[3] + block.column;
            visit(block, group,
                  {.terms = terms_[0],
                   .groups = groups,
                   .images = block.images,
                   .rows = rows_,
                   .positions = block.rows * block.columns,
                   .weight_group = rows_ * channels_ * filter_,
                   .weight_row = weight_row_,
                   .source_group = of_group,
                   .source_image = (reads_in_place_ ? groups_ : groups) * of_group,
                   .result_group = rows_ * area,
                   .result_image = sweep_.result[1] * area,
                   .result_row = area},
                  reads_in_place_ ? sources + first_source : planes, planes + plane_floats_);
          }
        });
  }

  // Threads that have no unit of their own take some rows of this one.
  template <typename Visit>
  static void InRows(const direct::Sums& sums, const Visit& visit) {
    const int64_t terms = sums.groups * sums.images * sums.positions * std::ssize(sums.terms);
    InRuns(sums.rows, std::max(kTileTerms / (terms + 1), kRowStep), kRowStep,
           [&](int64_t begin, int64_t end) {
             direct::Sums part = sums;
             part.rows = end - begin;
             visit(part, begin);
           });
  }

  static void Compute(const direct::Sums& sums, const float* weights, const float* planes,
                      float* results) {
    InRows(sums, [&](const direct::Sums& part, int64_t row) {
      direct::ComputeResults(part, weights + row * part.weight_row, planes,
                             results + row * part.result_row);
    });
  }

  // Computes the phases of one row into `phases`, and weaves them into `results`.
  void ByPhases(const Block& block, const direct::Sums& whole, const float* weights,
                const float* planes, float* phases, float* results) const {
    const int64_t height = sweep_.result[2], width = sweep_.result[3];
    const int64_t down = sweep_.spacing[0], across = sweep_.spacing[1], ways = sweep_.phases[1];
    direct::Sums sums = whole;
    sums.result_row = sums.positions;
    sums.result_group = rows_ * sums.positions;
    sums.result_image = sums.groups * sums.result_group;
    for (int64_t y = 0; y < sweep_.phases[0]; ++y) {
      for (int64_t x = 0; x < ways; ++x) {
        sums.terms = terms_[y * ways + x];
        Compute(sums, weights, planes, phases + x * PhaseSize());
      }
      const ThreeAxes size = {sums.groups * rows_,
                              std::min(block.rows, CountSteps(height - y, down) - block.row),
                              std::min(block.columns * across, width - block.column * across)};
      for (int64_t image = 0; image < block.images; ++image) {
        WeaveFloats(size, ways, phases + image * sums.result_image,
                    {sums.positions, block.columns, PhaseSize()},
                    results + image * whole.result_image + y * width,
                    {height * width, down * width, 1});
      }
    }
  }

  Sweep sweep_;
  int64_t groups_;
  int64_t channels_, rows_;  // Of one group, in the source and in the result.
  Blocks blocks_;
  ShiftedPlanes planes_;
  std::vector<std::vector<direct::Term>> terms_;  // By phase.
  int64_t filter_, weight_row_;
  int64_t groups_at_once_, plane_floats_;
  bool reads_in_place_;
  int64_t channel_stride_;  // In what the terms read.
};

}  // namespace

bool FillsVectors(const Convolution& c) {
  const int64_t positions = c.output[2] * c.output[3];
  return 8 * positions >= 7 * CountSteps(positions, kVector) * kVector;
}

Kernel DirectConvolution(const Convolution& c, Side result) {
  const auto kernel = std::make_shared<const DirectKernel>(c, result);
  const Blocks& blocks = kernel->blocks();
  if (result == Side::kWeight) {
    // Each tile has a cotangent of its own, so it needs enough positions to outweigh adding that.
    const int64_t positions = std::max<int64_t>(512, 4 * kTileTerms / Product(c.weight));
    return SumOfTiles(Cut::Even(blocks.count(), CountSteps(positions, blocks.largest().size())),
                      Product(c.weight), kernel->scratch_bytes(),
                      [kernel](const Buffers& buffers, int64_t begin, int64_t end) {
                        kernel->Correlate(buffers.in<float>(0), buffers.in<float>(1), begin, end,
                                          buffers.out<float>(), buffers.scratch);
                      });
  }
  const auto image = [](const Dims& dims) -> int64_t {
    return Product(dims) / dims[0] * sizeof(float);
  };
  const int source = result == Side::kOutput ? 0 : 1;
  return InItems({.items = c.input[0],
                  .input_bytes = source == 0 ? Dims{image(c.input), 0} : Dims{0, image(c.output)},
                  .output_bytes = image(source == 0 ? c.output : c.input),
                  .run =
                      [=](const Buffers& buffers, int64_t /*first*/, int64_t count) {
                        kernel->Convolve(buffers.in<float>(source), buffers.in<float>(1 - source),
                                         count, buffers.out<float>(), buffers.scratch);
                      },
                  .scratch_bytes = kernel->scratch_bytes(),
                  .step = blocks.largest().images});
}

}  // namespace tributary

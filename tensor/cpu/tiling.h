#ifndef TRIBUTARY_TENSOR_CPU_TILING_H_
#define TRIBUTARY_TENSOR_CPU_TILING_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "absl/functional/function_ref.h"
#include "base/tiles.h"
#include "tensor/cpu/kernel.h"
#include "tensor/storage/block_cache.h"

// How kernels share their work with idle threads.
namespace tributary {

// A thread that only streams memory needs this many elements to be worth its start.
inline constexpr int64_t kTileElements = 1 << 14;

// The same for the terms of a product or a convolution.
inline constexpr int64_t kTileTerms = 1 << 19;

// The fewest items of `each` elements that are worth a tile.
inline int64_t ItemsPerTile(int64_t each) { return kTileElements / std::max<int64_t>(each, 1) + 1; }

// Cuts `size` items into at most `most` runs. All but the last have one length, which is a multiple
// of `step` and, unless there is only one run, at least `least`.
class Cut {
 public:
  Cut(int64_t size, int64_t least, int64_t step = 1, int most = kMaxTiles) : size_(size) {
    const int64_t wanted = std::clamp<int64_t>(size / std::max<int64_t>(least, 1), 1, most);
    length_ = std::max<int64_t>((size + wanted * step - 1) / (wanted * step), 1) * step;
  }

  // A cut into a power of two of runs where the size allows, which few threads share evenly.
  static Cut Even(int64_t size, int64_t least, int64_t step = 1) {
    const auto fitting = static_cast<uint64_t>(std::clamp<int64_t>(size / least, 1, kMaxTiles));
    return {size, least, step, static_cast<int>(std::bit_floor(fitting))};
  }

  int count() const { return static_cast<int>((size_ + length_ - 1) / length_); }
  int64_t begin(int tile) const { return tile * length_; }
  int64_t length(int tile) const { return std::min(length_, size_ - begin(tile)); }

 private:
  int64_t size_;
  int64_t length_;
};

// Calls `run(begin, end)` on runs that cover `size` items, for work whose result does not depend on
// where it is cut. It is one run unless threads are idle.
template <typename Run>
void InRuns(int64_t size, int64_t least, int64_t step, const Run& run) {
  // With a few tiles each, a thread that starts late does not hold up the rest.
  constexpr int kTilesOfThread = 8;
  const int threads = size < 2 * least ? 1 : ThreadsForTiles();
  if (threads == 1) return run(0, size);
  const Cut cut(size, least, step, std::min(threads * kTilesOfThread, kMaxTiles));
  ForEachTile(cut.count(),
              [&](int tile) { run(cut.begin(tile), cut.begin(tile) + cut.length(tile)); });
}

// The scratch memory of one tile. It comes from the running thread's cache of blocks.
class TileScratch {
 public:
  explicit TileScratch(size_t bytes)
      : bytes_(bytes), block_(bytes ? AllocateBlock(bytes) : nullptr) {}
  TileScratch(const TileScratch&) = delete;
  ~TileScratch() {
    if (block_ != nullptr) FreeBlock(block_, bytes_);
  }

  std::byte* get() const { return static_cast<std::byte*>(block_); }

 private:
  const size_t bytes_;
  void* const block_;
};

// Like InRuns, but calls `run(begin, end, memory)`. The first run's memory is `scratch`, and each
// other run has as many bytes of its own.
template <typename Run>
void InRunsWithScratch(int64_t size, int64_t least, int64_t step, std::span<std::byte> scratch,
                       const Run& run) {
  InRuns(size, least, step, [&](int64_t begin, int64_t end) {
    const TileScratch own(begin == 0 ? 0 : scratch.size());
    run(begin, end, begin == 0 ? scratch.data() : own.get());
  });
}

// A kernel's work as equal items, each of which gives the next stretch of the output. No bit
// depends on which items are computed together, so threads may share them, and a plan may take a
// few of them through several kernels while they are in the cache.
struct ItemWork {
  int64_t items;
  // For each operand, the bytes of one item. Zero means that any item may read all of it.
  Dims input_bytes;
  int64_t output_bytes;
  // Computes `count` items, from number `first` on, at which the buffers point. Several threads may
  // call it at once.
  std::function<void(const Buffers&, int64_t first, int64_t count)> run;
  size_t scratch_bytes = 0;
  // The fewest items that are worth a thread. The default is for a `run` that finds its own.
  int64_t least = INT64_MAX / 2;
  // `run` is fastest on a multiple of this many items.
  int64_t step = 1;
  // If this is set, the items are partial results, and it makes the op's result of them.
  Kernel finish;
  // If this is set, it runs first on the last operand. The items read its result in that one's
  // place. It takes no scratch, and excludes `finish`.
  Kernel pack;
  int64_t packed_bytes = 0;
};

// Does what `work.run` does, with the help of idle threads.
void RunItems(const ItemWork& work, const Buffers& buffers, int64_t first, int64_t count);
// The kernel that runs all the items.
Kernel InItems(ItemWork work);

// How many bytes lie between neighbouring items of a cut, in a kernel's two operands and its
// result.
struct ItemStrides {
  std::array<int64_t, 2> inputs;
  int64_t output = 0;
  // If this is not zero, each tile gives that many floats, and the result is their sum in order.
  int64_t summed = 0;
};

// A kernel that runs `make(length)` on each run of `cut`, whether or not threads are idle, so that
// its bits follow from the cut alone. Several threads may call what `make` gives at once.
Kernel InTiles(const Cut& cut, absl::FunctionRef<Kernel(int64_t)> make, const ItemStrides& strides);

// A kernel whose result is the sum, in order, of the `size` floats that `run` gives for each run of
// `cut`. Each call of `run` has `scratch_bytes` of its own.
Kernel SumOfTiles(const Cut& cut, int64_t size, size_t scratch_bytes,
                  std::function<void(const Buffers&, int64_t begin, int64_t end)> run);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_TILING_H_

#include "tensor/cpu/tiling.h"

#include <memory>
#include <utility>

#include "tensor/cpu/vector_math.h"

namespace tributary {
namespace {

// Adds `count` arrays of `size` floats, which lie one after another, onto `total` in order.
void AddUp(const float* parts, int count, int64_t size, float* total) {
  const SpanKernel add = FindVectorKernel(VectorOp::kAdd, DType::kFloat32);
  InRuns(size, ItemsPerTile(count), kBlockAlignment, [&](int64_t begin, int64_t end) {
    for (int i = 0; i < count; ++i)
      add(std::array<const void*, 2>{total + begin, parts + i * size + begin}.data(), total + begin,
          end - begin);
  });
}

}  // namespace

void RunItems(const ItemWork& work, const Buffers& buffers, int64_t first, int64_t count) {
  if (count < 2 * work.least) return work.run(buffers, first, count);
  InRunsWithScratch(count, work.least, work.step, {buffers.scratch, work.scratch_bytes},
                    [&](int64_t begin, int64_t end, std::byte* scratch) {
                      absl::InlinedVector<const void*, 24> inputs;
                      for (const int64_t bytes : work.input_bytes)
                        inputs.push_back(buffers.in<std::byte>(inputs.size()) + begin * bytes);
                      void* const output = buffers.out<std::byte>() + begin * work.output_bytes;
                      work.run({inputs.data(), output, scratch}, first + begin, end - begin);
                    });
}

Kernel InItems(ItemWork work) {
  const auto shared = std::make_shared<const ItemWork>(std::move(work));
  if (shared->pack.run) {
    const size_t packed_bytes = AlignUp(shared->packed_bytes);
    const auto run = [=](const Buffers& buffers) {
      absl::InlinedVector<const void*, 4> inputs(buffers.inputs,
                                                 buffers.inputs + shared->input_bytes.size());
      shared->pack.run({&inputs.back(), buffers.scratch, nullptr});
      inputs.back() = buffers.scratch;
      RunItems(*shared, {inputs.data(), buffers.output, buffers.scratch + packed_bytes}, 0,
               shared->items);
    };
    return {run, packed_bytes + shared->scratch_bytes, shared};
  }
  if (!shared->finish.run) {
    return {[shared](const Buffers& buffers) { RunItems(*shared, buffers, 0, shared->items); },
            shared->scratch_bytes, shared};
  }
  const size_t partial_bytes = AlignUp(shared->items * shared->output_bytes);
  const auto run = [=](const Buffers& buffers) {
    const void* const partials = buffers.scratch;
    std::byte* const scratch = buffers.scratch + partial_bytes;
    RunItems(*shared, {buffers.inputs, buffers.scratch, scratch}, 0, shared->items);
    shared->finish.run({&partials, buffers.output, scratch});
  };
  return {run, partial_bytes + std::max(shared->scratch_bytes, shared->finish.scratch_bytes),
          shared};
}

Kernel InTiles(const Cut& cut, absl::FunctionRef<Kernel(int64_t)> make,
               const ItemStrides& strides) {
  const int others = cut.count() - 1;
  const Kernel usual = make(cut.length(0));
  if (others == 0) return usual;
  const Kernel last = cut.length(others) == cut.length(0) ? usual : make(cut.length(others));
  const size_t scratch_bytes = std::max(usual.scratch_bytes, last.scratch_bytes);
  const auto run_tile = [=](const Buffers& buffers, int64_t begin, int64_t end) {
    const std::array<const void*, 2> inputs = {
        buffers.in<std::byte>(0) + begin * strides.inputs[0],
        buffers.in<std::byte>(1) + begin * strides.inputs[1]};
    (end - begin == cut.length(0) ? usual : last)
        .run({inputs.data(), buffers.out<std::byte>() + begin * strides.output, buffers.scratch});
  };
  if (strides.summed > 0) return SumOfTiles(cut, strides.summed, scratch_bytes, run_tile);
  return {[=](const Buffers& buffers) {
    ForEachTile(cut.count(), [&](int tile) {
      const TileScratch scratch(scratch_bytes);
      run_tile({buffers.inputs, buffers.output, scratch.get()}, cut.begin(tile),
               cut.begin(tile) + cut.length(tile));
    });
  }};
}

Kernel SumOfTiles(const Cut& cut, int64_t size, size_t scratch_bytes,
                  std::function<void(const Buffers&, int64_t begin, int64_t end)> run) {
  const int others = cut.count() - 1;
  const auto all = [=, run = std::move(run)](const Buffers& buffers) {
    auto* const parts = reinterpret_cast<float*>(buffers.scratch + AlignUp(scratch_bytes));
    ForEachTile(cut.count(), [&](int tile) {
      const TileScratch own(tile == 0 ? 0 : scratch_bytes);
      run(tile == 0 ? buffers : Buffers{buffers.inputs, parts + (tile - 1) * size, own.get()},
          cut.begin(tile), cut.begin(tile) + cut.length(tile));
    });
    if (others > 0) AddUp(parts, others, size, buffers.out<float>());
  };
  return {all, AlignUp(scratch_bytes) + others * size * sizeof(float)};
}

}  // namespace tributary

#include "tensor/cpu/tiling.h"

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

Kernel InTiles(const Cut& cut, absl::FunctionRef<Kernel(int64_t)> make,
               const ItemStrides& strides) {
  const int others = cut.count() - 1;
  const Kernel usual = make(cut.length(0));
  if (others == 0) return usual;
  const Kernel last = cut.length(others) == cut.length(0) ? usual : make(cut.length(others));
  const auto run = [=](const Buffers& buffers) {
    auto* const parts = reinterpret_cast<float*>(buffers.scratch);
    ForEachTile(cut.count(), [&](int tile) {
      const Kernel& kernel = tile == others ? last : usual;
      const int64_t first = cut.begin(tile);
      const std::array<const void*, 2> inputs = {
          buffers.in<std::byte>(0) + first * strides.inputs[0],
          buffers.in<std::byte>(1) + first * strides.inputs[1]};
      void* output = buffers.out<std::byte>() + first * strides.output;
      if (strides.summed > 0 && tile > 0) output = parts + (tile - 1) * strides.summed;
      const TileScratch scratch(kernel.scratch_bytes);
      kernel.run({inputs.data(), output, scratch.get()});
    });
    if (strides.summed > 0) AddUp(parts, others, strides.summed, buffers.out<float>());
  };
  return {run, others * strides.summed * sizeof(float)};
}

}  // namespace tributary

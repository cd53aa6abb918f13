#include "tensor/kernels/elementwise.h"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>

#include "tensor/block_cache.h"
#include "tensor/kernels/strided.h"
#include "tensor/tensor.h"

namespace tributary {
namespace {

constexpr int64_t kTile = 1024;
constexpr size_t kMaxArguments = 3;

// Where the current tile of an input or of a step's result is.
struct Lane {
  size_t width;
  // Set for an input that is smaller than the loop, and is spread into a tile of its own.
  std::optional<StridedReader> spread;
  bool constant = false;
  size_t scratch_offset = 0;
  Tensor strings;  // The tile of a string input, which cannot live in raw scratch memory.
  const void* tile = nullptr;

  void* Storage(const Buffers& buffers) {
    return strings.defined() ? strings.mutable_data() : buffers.scratch + scratch_offset;
  }
};

struct CompiledStep {
  SpanKernel kernel;
  absl::InlinedVector<int, kMaxArguments> lanes;
};

// The lanes are the inputs, then the steps.
struct TiledKernel {
  void operator()(const Buffers& buffers) {
    const size_t inputs = lanes.size() - steps.size();
    for (int64_t begin = 0; begin < size; begin += tile) {
      const int64_t count = std::min(tile, size - begin);
      for (size_t i = 0; i < inputs; ++i) {
        Lane& lane = lanes[i];
        if (!lane.spread) {
          lane.tile = buffers.in<std::byte>(i) + begin * lane.width;
        } else if (begin == 0 || !lane.constant) {
          lane.spread->Read(buffers.inputs[i], begin, count, lane.Storage(buffers));
          lane.tile = lane.Storage(buffers);
        }
      }
      for (size_t i = 0; i < steps.size(); ++i) {
        Lane& lane = lanes[inputs + i];
        void* const output = i + 1 == steps.size() ? buffers.out<std::byte>() + begin * lane.width
                                                   : lane.Storage(buffers);
        std::array<const void*, kMaxArguments> arguments;
        std::ranges::transform(steps[i].lanes, arguments.begin(),
                               [this](int index) { return lanes[index].tile; });
        steps[i].kernel(arguments.data(), output, count);
        lane.tile = output;
      }
    }
  }

  int64_t size;
  int64_t tile;
  std::vector<Lane> lanes;
  std::vector<CompiledStep> steps;
};

}  // namespace

ElementwiseLoop::Value ElementwiseLoop::AddInput(const TensorSpec& spec) {
  inputs_.push_back(spec);
  return {true, static_cast<int>(inputs_.size()) - 1};
}

ElementwiseLoop::Value ElementwiseLoop::AddStep(SpanKernel kernel, std::span<const Value> arguments,
                                                DType result) {
  steps_.push_back({kernel, {arguments.begin(), arguments.end()}, result});
  return {false, static_cast<int>(steps_.size()) - 1};
}

Kernel ElementwiseLoop::Finish() && {
  const int64_t size = Product(dims_);
  const auto is_whole = [size](const TensorSpec& input) { return input.size() == size; };
  if (steps_.size() == 1 &&
      std::ranges::equal(steps_[0].arguments, std::views::iota(0, static_cast<int>(inputs_.size())),
                         {}, &Value::index) &&
      std::ranges::all_of(inputs_, is_whole)) {
    return {[kernel = steps_[0].kernel, size](const Buffers& buffers) {
      kernel(buffers.inputs, buffers.output, size);
    }};
  }

  TiledKernel kernel{size, std::min(size, kTile)};
  size_t scratch_bytes = 0;
  const auto reserve = [&](Lane& lane) {
    lane.scratch_offset = scratch_bytes;
    scratch_bytes += AlignUp(kernel.tile * lane.width);
  };
  for (const TensorSpec& input : inputs_) {
    Lane& lane = kernel.lanes.emplace_back(Width(input.dtype));
    if (is_whole(input)) continue;
    lane.spread = StridedReader::Broadcasting(input, dims_);
    lane.constant = input.size() == 1;
    if (input.dtype == DType::kString) lane.strings = Tensor::Allocate(input.With({kernel.tile}));
    reserve(lane);
  }
  for (const Step& step : steps_) {
    reserve(kernel.lanes.emplace_back(Width(step.result)));
    CompiledStep& compiled = kernel.steps.emplace_back(step.kernel);
    for (const Value& value : step.arguments) {
      compiled.lanes.push_back(value.index + (value.is_input ? 0 : inputs_.size()));
    }
  }
  return {std::move(kernel), scratch_bytes};
}

}  // namespace tributary

#include "tensor/cpu/elementwise.h"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>
#include <string>

#include "tensor/cpu/strided.h"
#include "tensor/cpu/vector_math.h"
#include "tensor/storage/block_cache.h"

namespace tributary {
namespace {

constexpr int64_t kTile = 1024;
static_assert(kTile % Instruction::kBlock == 0);
constexpr size_t kMaxArguments = 3;

// Where the current tile of an input or of a step's result is.
struct Lane {
  size_t width;
  // Set for an input that is smaller than the loop, and is spread into a tile of its own.
  std::optional<StridedReader> spread;
  bool constant = false;
  bool is_temporary = false;
  size_t scratch_offset = 0;
  // The tile of a string input, which cannot live in raw scratch memory.
  std::vector<std::string> strings;
  const void* tile = nullptr;

  void* Storage(const Buffers& buffers) {
    if (!strings.empty()) return strings.data();
    return buffers.scratch + scratch_offset;
  }
};

struct CompiledStep {
  SpanKernel kernel;
  absl::InlinedVector<int, kMaxArguments> lanes;
};

// The steps as instructions, which store only what the very next step does not use up.
class RegisterProgram {
 public:
  // Nothing if a step has no instruction. The first `inputs` lanes are no step's.
  static std::optional<RegisterProgram> Of(std::span<const CompiledStep> steps, int inputs) {
    std::vector<int> readers(inputs + steps.size());
    for (const CompiledStep& step : steps) {
      if (!FindCode(step.kernel, 0)) return std::nullopt;
      for (const int lane : step.lanes) ++readers[lane];
    }
    const auto is = [&](int lane, VectorOp op) {
      return lane >= inputs && steps[lane - inputs].kernel == FindVectorKernel(op, DType::kFloat32);
    };
    // By lane: for a sum, the product of two inputs that it takes in on its way.
    std::vector<int> products(readers.size(), -1);
    for (int lane = inputs; lane < std::ssize(readers); ++lane) {
      for (const int term : steps[lane - inputs].lanes) {
        if (is(lane, VectorOp::kAdd) && is(term, VectorOp::kMultiply) && readers[term] == 1 &&
            std::ranges::max(steps[term - inputs].lanes) < inputs) {
          products[lane] = term;
        }
      }
    }

    RegisterProgram program;
    int held = -1;
    for (int lane = inputs; lane < std::ssize(readers); ++lane) {
      if (std::ranges::count(products, lane) > 0) continue;
      const auto& [kernel, arguments] = steps[lane - inputs];
      const int product = products[lane];
      // The argument that is, or becomes, the running value.
      const int side =
          product >= 0 ? arguments[0] == product : arguments.size() == 2 && arguments[1] == held;
      const bool is_held = arguments[side] == held;
      if (held >= 0 && readers[held] > int{is_held}) program.Add(Instruction::kStore, held);
      if (!is_held) program.Add(Instruction::kLoad, arguments[side]);
      if (product >= 0) {
        for (const int factor : steps[product - inputs].lanes)
          program.Add(Instruction::kAddProduct, factor);
      } else {
        program.Add(FindCode(kernel, side).value_or(0),
                    side == 1 ? arguments.front() : arguments.back());
      }
      held = lane;
    }
    program.Add(Instruction::kStore, held);
    return program;
  }

  void Run(std::span<const Lane> lanes, int64_t count) {
    for (size_t i = 0; i < instructions_.size(); ++i) {
      const Lane& lane = lanes[lanes_[i]];
      instructions_[i].memory = static_cast<float*>(const_cast<void*>(lane.tile));
      instructions_[i].advances = !lane.constant && !lane.is_temporary;
    }
    RunInstructions(instructions_, count);
  }

 private:
  void Add(int code, int lane) {
    instructions_.push_back({code});
    lanes_.push_back(lane);
  }

  std::vector<Instruction> instructions_;
  std::vector<int> lanes_;  // By instruction.
};

// The lanes are the inputs, then the steps.
struct TiledKernel {
  void operator()(const Buffers& buffers) {
    const size_t inputs = lanes.size() - steps.size();
    for (Lane& lane : lanes) lane.tile = lane.Storage(buffers);
    for (int64_t begin = 0, count = 0; begin < size; begin += count) {
      count = std::min(tile, size - begin);
      const bool in_registers = program && count == kTile;
      // Only what is spread needs the tiles.
      if (in_registers && !spreads_each_tile) count = (size - begin) / kTile * kTile;
      for (size_t i = 0; i < inputs; ++i) {
        Lane& lane = lanes[i];
        if (!lane.spread) {
          lane.tile = buffers.in<std::byte>(i) + begin * lane.width;
        } else if (begin == 0 || !lane.constant) {
          lane.spread->Read(buffers.inputs[i], begin, std::min(count, tile), lane.Storage(buffers));
        }
      }
      lanes.back().tile = buffers.out<std::byte>() + begin * lanes.back().width;
      in_registers ? program->Run(lanes, count) : RunSteps(count);
    }
  }

  void RunSteps(int64_t count) const {
    const Lane* result = &lanes[lanes.size() - steps.size()];
    for (const CompiledStep& step : steps) {
      std::array<const void*, kMaxArguments> arguments;
      std::ranges::transform(step.lanes, arguments.begin(),
                             [this](int index) { return lanes[index].tile; });
      step.kernel(arguments.data(), const_cast<void*>(result++->tile), count);
    }
  }

  int64_t size;
  int64_t tile;
  std::vector<Lane> lanes;
  std::vector<CompiledStep> steps;
  std::optional<RegisterProgram> program;
  bool spreads_each_tile = false;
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
    kernel.spreads_each_tile |= !lane.constant;
    if (input.dtype == DType::kString) lane.strings.resize(kernel.tile);
    reserve(lane);
  }
  for (const Step& step : steps_) {
    reserve(kernel.lanes.emplace_back(Width(step.result)));
    kernel.lanes.back().is_temporary = &step != &steps_.back();
    CompiledStep& compiled = kernel.steps.emplace_back(step.kernel);
    for (const Value& value : step.arguments) {
      compiled.lanes.push_back(value.index + (value.is_input ? 0 : inputs_.size()));
    }
  }
  if (size >= kTile)
    kernel.program = RegisterProgram::Of(kernel.steps, static_cast<int>(inputs_.size()));
  return {std::move(kernel), scratch_bytes};
}

}  // namespace tributary

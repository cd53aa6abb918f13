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

// Where the current tile of an input or of an op's result is.
struct Slot {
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

struct CompiledOp {
  SpanKernel kernel;
  absl::InlinedVector<int, kMaxArguments> slots;
};

// The ops as instructions, which store only what the very next op does not use up.
class RegisterProgram {
 public:
  // Returns nothing if an op has no instruction. The first `inputs` slots hold the loop's inputs.
  static std::optional<RegisterProgram> Of(std::span<const CompiledOp> ops, int inputs) {
    std::vector<int> readers(inputs + ops.size());
    for (const CompiledOp& op : ops) {
      if (!FindCode(op.kernel, 0)) return std::nullopt;
      for (const int slot : op.slots) ++readers[slot];
    }
    const auto is = [&](int slot, VectorOp vector_op) {
      return slot >= inputs &&
             ops[slot - inputs].kernel == FindVectorKernel(vector_op, DType::kFloat32);
    };
    // For each slot that holds a sum, the slot of a product of two inputs that is folded into it.
    std::vector<int> products(readers.size(), -1);
    for (int slot = inputs; slot < std::ssize(readers); ++slot) {
      for (const int term : ops[slot - inputs].slots) {
        if (is(slot, VectorOp::kAdd) && is(term, VectorOp::kMultiply) && readers[term] == 1 &&
            std::ranges::max(ops[term - inputs].slots) < inputs) {
          products[slot] = term;
        }
      }
    }

    RegisterProgram program;
    int held = -1;
    for (int slot = inputs; slot < std::ssize(readers); ++slot) {
      if (std::ranges::count(products, slot) > 0) continue;
      const auto& [kernel, arguments] = ops[slot - inputs];
      const int product = products[slot];
      // The argument that is, or becomes, the running value.
      const int side =
          product >= 0 ? arguments[0] == product : arguments.size() == 2 && arguments[1] == held;
      const bool is_held = arguments[side] == held;
      if (held >= 0 && readers[held] > int{is_held}) program.Add(Instruction::kStore, held);
      if (!is_held) program.Add(Instruction::kLoad, arguments[side]);
      if (product >= 0) {
        for (const int factor : ops[product - inputs].slots)
          program.Add(Instruction::kAddProduct, factor);
      } else {
        program.Add(FindCode(kernel, side).value_or(0),
                    side == 1 ? arguments.front() : arguments.back());
      }
      held = slot;
    }
    program.Add(Instruction::kStore, held);
    return program;
  }

  void Run(std::span<const Slot> slots, int64_t count) {
    for (size_t i = 0; i < instructions_.size(); ++i) {
      const Slot& slot = slots[slots_[i]];
      instructions_[i].memory = static_cast<float*>(const_cast<void*>(slot.tile));
      instructions_[i].advances = !slot.constant && !slot.is_temporary;
    }
    RunInstructions(instructions_, count);
  }

 private:
  void Add(int code, int slot) {
    instructions_.push_back({code});
    slots_.push_back(slot);
  }

  std::vector<Instruction> instructions_;
  std::vector<int> slots_;  // By instruction.
};

// The slots are the inputs, then the ops.
struct TiledKernel {
  void operator()(const Buffers& buffers) {
    const size_t inputs = slots.size() - ops.size();
    for (Slot& slot : slots) slot.tile = slot.Storage(buffers);
    for (int64_t begin = 0, count = 0; begin < size; begin += count) {
      count = std::min(tile, size - begin);
      const bool in_registers = program && count == kTile;
      // Without an input to broadcast, one call covers all the whole tiles.
      if (in_registers && !spreads_each_tile) count = (size - begin) / kTile * kTile;
      for (size_t i = 0; i < inputs; ++i) {
        Slot& slot = slots[i];
        if (!slot.spread) {
          slot.tile = buffers.in<std::byte>(i) + begin * slot.width;
        } else if (begin == 0 || !slot.constant) {
          slot.spread->Read(buffers.inputs[i], begin, std::min(count, tile), slot.Storage(buffers));
        }
      }
      slots.back().tile = buffers.out<std::byte>() + begin * slots.back().width;
      in_registers ? program->Run(slots, count) : RunOps(count);
    }
  }

  void RunOps(int64_t count) const {
    const Slot* result = &slots[slots.size() - ops.size()];
    for (const CompiledOp& op : ops) {
      std::array<const void*, kMaxArguments> arguments;
      std::ranges::transform(op.slots, arguments.begin(),
                             [this](int index) { return slots[index].tile; });
      op.kernel(arguments.data(), const_cast<void*>(result++->tile), count);
    }
  }

  int64_t size;
  int64_t tile;
  std::vector<Slot> slots;
  std::vector<CompiledOp> ops;
  std::optional<RegisterProgram> program;
  bool spreads_each_tile = false;
};

}  // namespace

ElementwiseLoop::Ref ElementwiseLoop::AddInput(const TensorSpec& spec) {
  inputs_.push_back(spec);
  return {true, static_cast<int>(inputs_.size()) - 1};
}

ElementwiseLoop::Ref ElementwiseLoop::AddOp(SpanKernel kernel, std::span<const Ref> arguments,
                                            DType result) {
  ops_.push_back({kernel, {arguments.begin(), arguments.end()}, result});
  return {false, static_cast<int>(ops_.size()) - 1};
}

Kernel ElementwiseLoop::Finish() && {
  const int64_t size = Product(dims_);
  const auto is_whole = [size](const TensorSpec& input) { return input.size() == size; };
  if (ops_.size() == 1 &&
      std::ranges::equal(ops_[0].arguments, std::views::iota(0, static_cast<int>(inputs_.size())),
                         {}, &Ref::index) &&
      std::ranges::all_of(inputs_, is_whole)) {
    return {[kernel = ops_[0].kernel, size](const Buffers& buffers) {
      kernel(buffers.inputs, buffers.output, size);
    }};
  }

  TiledKernel kernel{size, std::min(size, kTile)};
  size_t scratch_bytes = 0;
  const auto reserve = [&](Slot& slot) {
    slot.scratch_offset = scratch_bytes;
    scratch_bytes += AlignUp(kernel.tile * slot.width);
  };
  for (const TensorSpec& input : inputs_) {
    Slot& slot = kernel.slots.emplace_back(Width(input.dtype));
    if (is_whole(input)) continue;
    slot.spread = StridedReader::Broadcasting(input, dims_);
    slot.constant = input.size() == 1;
    kernel.spreads_each_tile |= !slot.constant;
    if (input.dtype == DType::kString) slot.strings.resize(kernel.tile);
    reserve(slot);
  }
  for (const LoopOp& op : ops_) {
    reserve(kernel.slots.emplace_back(Width(op.result)));
    kernel.slots.back().is_temporary = &op != &ops_.back();
    CompiledOp& compiled = kernel.ops.emplace_back(op.kernel);
    for (const Ref& value : op.arguments) {
      compiled.slots.push_back(value.index + (value.is_input ? 0 : inputs_.size()));
    }
  }
  if (size >= kTile)
    kernel.program = RegisterProgram::Of(kernel.ops, static_cast<int>(inputs_.size()));
  return {std::move(kernel), scratch_bytes};
}

}  // namespace tributary

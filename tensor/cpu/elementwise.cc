#include "tensor/cpu/elementwise.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <ranges>
#include <string>

#include "tensor/cpu/strided.h"
#include "tensor/cpu/tiling.h"
#include "tensor/cpu/vector_math.h"
#include "tensor/storage/block_cache.h"

namespace tributary {
namespace {

constexpr int64_t kTile = 1024;
static_assert(kTile % Instruction::kBlock == 0);
constexpr size_t kMaxArguments = 3;

// An input of the loop, or the result of one of its ops.
struct Slot {
  size_t width;
  // Set for an input that is smaller than the loop, and is spread into a tile of its own.
  std::optional<StridedReader> spread;
  bool constant = false;
  // Whether each tile of a spread input is the same.
  bool repeats = false;
  bool is_temporary = false;
  bool is_string = false;
  size_t scratch_offset = 0;
};

// Where the current tile of each slot is.
using Places = absl::InlinedVector<void*, 48>;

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

  void Run(std::span<const Slot> slots, const Places& places, int64_t count) const {
    absl::InlinedVector<Instruction, 48> bound(instructions_.begin(), instructions_.end());
    for (size_t i = 0; i < bound.size(); ++i) {
      const Slot& slot = slots[slots_[i]];
      bound[i].memory = static_cast<float*>(places[slots_[i]]);
      bound[i].advances = !slot.constant && !slot.is_temporary;
    }
    RunInstructions(bound, count);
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
  void operator()(const Buffers& buffers) const {
    InRuns(size, least_run, tile, [&](int64_t begin, int64_t end) {
      const TileScratch own(begin == 0 ? 0 : scratch_bytes);
      Run(buffers, begin == 0 ? buffers.scratch : own.get(), begin, end);
    });
  }

  void Run(const Buffers& buffers, std::byte* scratch, int64_t first, int64_t end) const {
    const size_t inputs = slots.size() - ops.size();
    Places places;
    // A tile of strings cannot live in raw scratch memory.
    std::vector<std::vector<std::string>> strings;
    for (const Slot& slot : slots) {
      places.push_back(scratch + slot.scratch_offset);
      if (slot.is_string) places.back() = strings.emplace_back(tile).data();
    }
    for (int64_t begin = first, count = 0; begin < end; begin += count) {
      count = std::min(tile, end - begin);
      const bool in_registers = program && count % Instruction::kBlock == 0;
      // Without an input to broadcast, one call covers all the whole tiles.
      if (in_registers && !spreads) count = std::max((end - begin) / tile * tile, count);
      for (size_t i = 0; i < inputs; ++i) {
        const Slot& slot = slots[i];
        if (!slot.spread) {
          places[i] = const_cast<std::byte*>(buffers.in<std::byte>(i)) + begin * slot.width;
        } else if (begin == first || !slot.repeats) {
          slot.spread->Read(buffers.inputs[i], begin, std::min(count, tile), places[i]);
        }
      }
      places.back() = buffers.out<std::byte>() + begin * slots.back().width;
      in_registers ? program->Run(slots, places, count) : RunOps(places, count);
    }
  }

  void RunOps(const Places& places, int64_t count) const {
    auto result = places.end() - std::ssize(ops);
    for (const CompiledOp& op : ops) {
      std::array<const void*, kMaxArguments> arguments;
      std::ranges::transform(op.slots, arguments.begin(), [&](int slot) { return places[slot]; });
      op.kernel(arguments.data(), *result++, count);
    }
  }

  int64_t size;
  int64_t tile;
  int64_t least_run;
  size_t scratch_bytes = 0;
  std::vector<Slot> slots;
  std::vector<CompiledOp> ops;
  std::optional<RegisterProgram> program;
  bool spreads = false;
};

// After how many elements of the loop a broadcast input starts again.
int64_t PeriodOf(const TensorSpec& input, const Dims& dims) {
  const auto own = std::ranges::find_if(input.dims, [](int64_t dim) { return dim != 1; });
  return Product(std::span(dims).last(input.dims.end() - own));
}

// A tile that is a multiple of an input's period needs that input, such as a bias, spread only
// once.
int64_t ChooseTile(std::span<const TensorSpec> inputs, const Dims& dims) {
  int64_t unit = Instruction::kBlock;
  for (const TensorSpec& input : inputs) {
    const int64_t common = std::lcm(unit, std::min(PeriodOf(input, dims), 2 * kTile + 1));
    if (common <= 2 * kTile) unit = common;
  }
  return std::min(std::max(kTile / unit, int64_t{1}) * unit, Product(dims));
}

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
  const auto is_string = [](const TensorSpec& input) { return input.dtype == DType::kString; };
  // Strings are charged to the job of the thread that makes them.
  const bool has_strings =
      std::ranges::any_of(inputs_, is_string) || ops_.back().result == DType::kString;
  TiledKernel kernel{size, ChooseTile(inputs_, dims_), has_strings ? size : kTileElements};
  if (size < 2 * kernel.least_run && ops_.size() == 1 &&
      std::ranges::equal(ops_[0].arguments, std::views::iota(0, static_cast<int>(inputs_.size())),
                         {}, &Ref::index) &&
      std::ranges::all_of(inputs_, is_whole)) {
    return {[op = ops_[0].kernel, size](const Buffers& buffers) {
      op(buffers.inputs, buffers.output, size);
    }};
  }

  const auto reserve = [&](Slot& slot) {
    slot.scratch_offset = kernel.scratch_bytes;
    kernel.scratch_bytes += AlignUp(kernel.tile * slot.width);
  };
  for (const TensorSpec& input : inputs_) {
    Slot& slot = kernel.slots.emplace_back(Width(input.dtype));
    if (is_whole(input)) continue;
    slot.spread = StridedReader::Broadcasting(input, dims_);
    slot.constant = input.size() == 1;
    slot.repeats = kernel.tile % PeriodOf(input, dims_) == 0;
    slot.is_string = is_string(input);
    kernel.spreads |= !slot.constant;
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
  const size_t scratch_bytes = kernel.scratch_bytes;
  return {std::move(kernel), scratch_bytes};
}

}  // namespace tributary

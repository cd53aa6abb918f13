#include "tensor/cpu/elementwise.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <ranges>
#include <string>

#include "tensor/cpu/register_loop.h"
#include "tensor/cpu/strided.h"
#include "tensor/cpu/tiling.h"
#include "tensor/cpu/vector_math.h"
#include "tensor/storage/block_cache.h"

namespace tributary {
namespace {

constexpr int64_t kTile = 1024;
// Tiles, and the runs of the register loop, are best a multiple of this. A shorter run is not worth
// the instructions that start it.
constexpr int64_t kRunStep = 64;
constexpr int64_t kRunsAtOnce = 64;
constexpr size_t kMaxArguments = 3;

// An input of the loop, or the result of one of its ops.
struct Slot {
  DType dtype;
  // Set for an input that is smaller than the loop. It is read in place along each run of the
  // register loop, or else is spread into a tile of its own.
  std::optional<StridedReader> spread;
  bool constant = false;
  // Whether each tile of a spread input is the same.
  bool repeats = false;
  bool is_temporary = false;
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
  // Returns nothing if an op has no instruction. The slots are the inputs, and then the ops.
  static std::optional<RegisterProgram> Of(std::span<const CompiledOp> ops,
                                           std::span<const Slot> slots) {
    const int inputs = static_cast<int>(slots.size() - ops.size());
    const auto is_float = [&](int slot) { return slots[slot].dtype == DType::kFloat32; };
    std::vector<int> readers(slots.size());
    for (int i = 0; i < std::ssize(ops); ++i) {
      const CompiledOp& op = ops[i];
      const bool can_be_called =
          op.slots.size() == 1 && is_float(op.slots[0]) && is_float(inputs + i);
      if (!FindCode(op.kernel, 0) && !can_be_called) return std::nullopt;
      for (const int slot : op.slots) {
        ++readers[slot];
        if (!is_float(slot) && slots[slot].spread && slots[slot].spread->strides().back() == 0)
          return std::nullopt;
      }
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
      if (!is_held) {
        const bool has_booleans = !is_float(arguments[side]) && arguments[side] < inputs;
        program.Add(has_booleans ? Instruction::kLoadCondition : Instruction::kLoad,
                    arguments[side]);
      }
      const int code = FindCode(kernel, side).value_or(Instruction::kCall);
      if (product >= 0) {
        for (const int factor : ops[product - inputs].slots)
          program.Add(Instruction::kAddProduct, factor);
      } else if (code == Instruction::kSelect) {
        for (const int choice : {1, 2}) program.Add(code, arguments[choice]);
      } else if (code == Instruction::kCall) {
        program.Add(code, -1, kernel);
      } else {
        program.Add(code, side == 1 ? arguments.front() : arguments.back());
      }
      held = slot;
    }
    program.Add(is_float(held) ? Instruction::kStore : Instruction::kStoreCondition, held);
    return program;
  }

  // `bind(slot, instruction)` says where an operand is.
  template <typename Bind>
  void Run(int64_t runs, int64_t length, const Bind& bind) const {
    alignas(kBlockAlignment) std::array<float, Instruction::kBlock> of_calls;
    absl::InlinedVector<Instruction, 32> bound(instructions_.begin(), instructions_.end());
    for (size_t i = 0; i < bound.size(); ++i) {
      if (slots_[i] >= 0) {
        bind(slots_[i], bound[i]);
      } else {
        bound[i].memory = of_calls.data();
      }
    }
    RunInstructions(bound, runs, length);
  }

 private:
  void Add(int code, int slot, SpanKernel kernel = nullptr) {
    instructions_.push_back({code, kernel});
    slots_.push_back(slot);
  }

  std::vector<Instruction> instructions_;
  std::vector<int> slots_;  // By instruction.
};

// The slots are the inputs, then the ops.
struct TiledKernel {
  void operator()(const Buffers& buffers, int64_t first, int64_t count) const {
    run_length > 0 ? AlongRuns(buffers, first, first + count)
                   : ByTiles(buffers, first, first + count);
  }

  // Where element `offset` of a whole input or of the output is, and else a slot's scratch.
  void* PlaceOf(const Buffers& buffers, size_t index, int64_t offset) const {
    const Slot& slot = slots[index];
    if (slot.spread || slot.is_temporary) return buffers.scratch + slot.scratch_offset;
    const void* const first = index + 1 == slots.size() ? buffers.output : buffers.inputs[index];
    return static_cast<std::byte*>(const_cast<void*>(first)) + offset * Width(slot.dtype);
  }

  void AlongRuns(const Buffers& buffers, int64_t first, int64_t end) const {
    static constexpr std::array<int64_t, kRunsAtOnce> kZeros{};
    std::array<int64_t, kRunsAtOnce> whole;
    for (int64_t begin = first; begin < end;) {
      const int64_t length = std::min(run_length - begin % run_length, end - begin);
      const int64_t runs = length == run_length ? std::min((end - begin) / length, kRunsAtOnce) : 1;
      for (int64_t run = 0; run < runs; ++run) whole[run] = run * length;
      program->Run(runs, length, [&](int index, Instruction& instruction) {
        const Slot& slot = slots[index];
        void* const place = PlaceOf(buffers, index, begin - first);
        instruction.memory = slot.spread ? const_cast<void*>(buffers.inputs[index]) : place;
        instruction.offsets = slot.is_temporary || slot.constant ? kZeros.data() : whole.data();
        instruction.is_number = slot.spread && slot.spread->strides().back() == 0;
        instruction.advances = !slot.is_temporary && !instruction.is_number;
        if (!slot.spread || slot.constant) return;
        slot.spread->FindOffsets(begin, length,
                                 {static_cast<int64_t*>(place), static_cast<size_t>(runs)});
        instruction.offsets = static_cast<const int64_t*>(place);
      });
      begin += runs * length;
    }
  }

  void ByTiles(const Buffers& buffers, int64_t first, int64_t end) const {
    Places places(slots.size());
    // A tile of strings cannot live in raw scratch memory.
    std::vector<std::vector<std::string>> strings;
    for (int64_t begin = first; begin < end; begin += tile) {
      const int64_t count = std::min(tile, end - begin);
      for (size_t i = 0; i < slots.size(); ++i) {
        const Slot& slot = slots[i];
        if (!slot.spread || begin == first) places[i] = PlaceOf(buffers, i, begin - first);
        if (!slot.spread || (begin > first && slot.repeats)) continue;
        if (begin == first && slot.dtype == DType::kString)
          places[i] = strings.emplace_back(tile).data();
        slot.spread->Read(buffers.inputs[i], begin, program && slot.constant ? 1 : count,
                          places[i]);
      }
      program ? RunProgram(places, count) : RunOps(places, count);
    }
  }

  void RunProgram(const Places& places, int64_t count) const {
    static constexpr int64_t kZero = 0;
    program->Run(1, count, [&](int index, Instruction& instruction) {
      instruction.memory = places[index];
      instruction.offsets = &kZero;
      instruction.is_number = slots[index].constant;
      instruction.advances = !slots[index].constant && !slots[index].is_temporary;
    });
  }

  void RunOps(const Places& places, int64_t count) const {
    auto result = places.end() - std::ssize(ops);
    for (const CompiledOp& op : ops) {
      std::array<const void*, kMaxArguments> arguments;
      std::ranges::transform(op.slots, arguments.begin(), [&](int slot) { return places[slot]; });
      op.kernel(arguments.data(), *result++, count);
    }
  }

  int64_t tile;
  // If this is not zero, the program reads every input in place, along runs of this length.
  int64_t run_length = 0;
  size_t scratch_bytes = 0;
  std::vector<Slot> slots;
  std::vector<CompiledOp> ops;
  std::optional<RegisterProgram> program;
};

// After how many elements of the loop a broadcast input starts again.
int64_t PeriodOf(const TensorSpec& input, const Dims& dims) {
  const auto own = std::ranges::find_if(input.dims, [](int64_t dim) { return dim != 1; });
  return Product(std::span(dims).last(input.dims.end() - own));
}

// A tile that is a multiple of an input's period needs that input, such as a bias, spread only
// once.
int64_t ChooseTile(std::span<const TensorSpec> inputs, const Dims& dims) {
  int64_t unit = kRunStep;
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
  TiledKernel kernel{ChooseTile(inputs_, dims_)};
  if (size < kTileElements && ops_.size() == 1 &&
      std::ranges::equal(ops_[0].arguments, std::views::iota(0, static_cast<int>(inputs_.size())),
                         {}, &Ref::index) &&
      std::ranges::all_of(inputs_, is_whole)) {
    return {[op = ops_[0].kernel, size](const Buffers& buffers) {
      op(buffers.inputs, buffers.output, size);
    }};
  }

  const auto reserve = [&](Slot& slot) {
    static_assert(kRunsAtOnce * sizeof(int64_t) <= Instruction::kBlock * sizeof(float));
    slot.scratch_offset = kernel.scratch_bytes;
    kernel.scratch_bytes +=
        AlignUp(std::max(kernel.tile * Width(slot.dtype), Instruction::kBlock * sizeof(float)));
  };
  int64_t run_length = size;
  for (const TensorSpec& input : inputs_) {
    Slot& slot = kernel.slots.emplace_back(input.dtype);
    if (is_whole(input)) continue;
    slot.spread = StridedReader::Broadcasting(input, dims_);
    slot.constant = input.size() == 1;
    slot.repeats = kernel.tile % PeriodOf(input, dims_) == 0;
    run_length = std::min(run_length, slot.spread->dims().back());
    reserve(slot);
  }
  for (const LoopOp& op : ops_) {
    reserve(kernel.slots.emplace_back(op.result));
    kernel.slots.back().is_temporary = &op != &ops_.back();
    CompiledOp& compiled = kernel.ops.emplace_back(op.kernel);
    for (const Ref& value : op.arguments) {
      compiled.slots.push_back(value.index + (value.is_input ? 0 : inputs_.size()));
    }
  }
  const auto has_code = [](const LoopOp& op) { return FindCode(op.kernel, 0).has_value(); };
  if (size >= kRunStep && std::ranges::any_of(ops_, has_code))
    kernel.program = RegisterProgram::Of(kernel.ops, kernel.slots);
  if (kernel.program && run_length >= kRunStep) kernel.run_length = run_length;
  ItemWork work{.items = size,
                .output_bytes = static_cast<int64_t>(Width(ops_.back().result)),
                .scratch_bytes = kernel.scratch_bytes,
                .least = kTileElements,
                .step = kernel.tile};
  // Strings are charged to the job of the thread that makes them.
  if (size < kTileElements || std::ranges::any_of(inputs_, is_string) ||
      ops_.back().result == DType::kString) {
    return {[size, loop = std::move(kernel)](const Buffers& buffers) { loop(buffers, 0, size); },
            work.scratch_bytes};
  }
  for (const TensorSpec& input : inputs_)
    work.input_bytes.push_back(is_whole(input) ? Width(input.dtype) : 0);
  work.run = std::move(kernel);
  return InItems(std::move(work));
}

}  // namespace tributary

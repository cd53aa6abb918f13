#include "executors/plan/plan.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/error.h"
#include "executors/plan/row_work.h"
#include "executors/plan/text_room.h"
#include "tensor/cpu/tiling.h"
#include "tensor/storage/text_charges.h"

namespace tributary::plan {

class Plan::Execution {
 public:
  Execution(Plan& plan, std::span<Leaf> registers, std::byte* arena)
      : slots_(plan.schedule_.slots),
        calls_(plan.schedule_.calls),
        addresses_(plan.addresses_.data()),
        arguments_(plan.arguments_.data()),
        registers_(registers),
        scratch_(arena + plan.schedule_.scratch_offset) {
    if (std::exchange(plan.arena_, arena) != arena) {
      for (size_t i = 0; i < slots_.size(); ++i) {
        if (slots_[i].kind == Slot::Kind::kArena) addresses_[i] = arena + slots_[i].offset;
        if (slots_[i].kind == Slot::Kind::kConstant)
          addresses_[i] = const_cast<void*>(slots_[i].tensor.data());
      }
    }
    for (const auto [slot, source] : plan.plain_inputs_)
      addresses_[slot] = const_cast<void*>(registers[source].tensor.data());
  }

  const Tensor& TensorOf(const Slot& slot) const {
    return slot.kind == Slot::Kind::kInput ? registers_[slot.input.source].tensor : slot.tensor;
  }

  void Run(const Band& band) {
    if (band.end - band.begin > 1) return RunInSlabs(band);
    const KernelCall& call = calls_[band.begin];
    if (call.rows.kind != RowWork::kNone && Located(call.location, [&] { return RunOnRows(call); }))
      return;
    Bind(call);
    for (size_t i = 0; i < call.inputs.size(); ++i) arguments_[i] = addresses_[call.inputs[i]];
    const Buffers buffers{arguments_, addresses_[call.output], scratch_};
    const TensorSpec& result = slots_[call.output].spec;
    Located(call.location, [&] {
      if (result.dtype == DType::kString) RequireRoom(call);
      call.kernel.run(buffers);
      if (result.dtype == DType::kString) ChargeText(StringsAt(buffers.output, result));
    });
  }

  void RunTimed(const Band& band, Profile& profile) {
    const auto start = std::chrono::steady_clock::now();
    Run(band);
    const auto time = std::chrono::steady_clock::now() - start;
    std::string names;
    for (int i = band.begin; i < band.end; ++i)
      absl::StrAppend(&names, names.empty() ? "" : "; ", calls_[i].name);
    profile.Add({names, Profile::LineOf(calls_[band.begin].location), 1, time});
  }

  void CheckNumerics(const KernelCall& call) const {
    std::vector<NumericsCheck::Elements> operands;
    operands.reserve(call.inputs.size());
    for (const int input : call.inputs) operands.push_back({slots_[input].spec, addresses_[input]});
    Located(call.location, [&] {
      NumericsCheck::Check(*call.op, operands, {slots_[call.output].spec, addresses_[call.output]});
    });
  }

 private:
  // Gives a kTensor its memory. Returns the register that it has taken over, or -1.
  Register Provide(Slot& result) const {
    for (const Register spare : result.spares) {
      if (!registers_[spare].tensor.IsUnique()) continue;
      result.tensor = registers_[spare].tensor;
      return spare;
    }
    result.tensor = Tensor::Allocate(result.spec);
    return -1;
  }

  void BindResult(int output) {
    Slot& result = slots_[output];
    if (result.kind != Slot::Kind::kTensor) return;
    if (!result.tensor.defined()) Provide(result);
    addresses_[output] = result.tensor.mutable_data();
  }

  // Finds those addresses of a call that were not known at the start.
  void Bind(const KernelCall& call) {
    for (const int input : call.inputs) {
      if (slots_[input].is_table)
        addresses_[input] = const_cast<void*>(TensorOf(slots_[input]).data());
    }
    BindResult(call.output);
  }

  bool RunOnRows(const KernelCall& call) {
    const RowWork::Kind kind = call.rows.kind;
    const bool has_indices = kind == RowWork::kTake || kind == RowWork::kUpdate;
    absl::InlinedVector<const Tensor*, 8> tables;
    for (const int input : call.inputs) {
      const Slot& slot = slots_[input];
      // The rows that an update adds are read whole, however many they are.
      const bool stays_sparse = slot.is_table && (tables.empty() || !has_indices);
      arguments_[tables.size()] =
          slot.is_table && !stays_sparse ? TensorOf(slot).data() : addresses_[input];
      tables.push_back(stays_sparse ? &TensorOf(slot) : nullptr);
    }
    RowCall rows{call,
                 tables,
                 {arguments_, nullptr, scratch_},
                 has_indices ? slots_[call.inputs[1]].spec.size() : 0};
    if (kind == RowWork::kTake) {
      BindResult(call.output);
      rows.buffers.output = addresses_[call.output];
      return TakeSparseRows(rows);
    }
    Slot& result = slots_[call.output];
    if (const Register taken = Provide(result); taken >= 0)
      rows.overwritten =
          static_cast<int>(std::ranges::find(tables, &registers_[taken].tensor) - tables.begin());
    return ComputeSparseRows(rows, result.tensor);
  }

  void RunInSlabs(const Band& band) {
    const std::span calls = calls_.subspan(band.begin, band.end - band.begin);
    for (const KernelCall& call : calls) Bind(call);
    // With many threads the slabs are smaller, so that each thread has a few.
    const int64_t threads = ThreadsForTiles(), wanted = threads == 1 ? 1 : 2 * threads;
    const int64_t slab = std::min(band.slab, (band.items + wanted - 1) / wanted);
    InRunsWithScratch(band.items, slab, slab, {scratch_, band.memory_bytes},
                      [&](int64_t begin, int64_t end, std::byte* memory) {
                        for (int64_t first = begin; first < end; first += slab) {
                          for (const KernelCall& call : calls)
                            RunSlab(band, call, first, std::min(slab, end - first), memory);
                        }
                      });
  }

  void RunSlab(const Band& band, const KernelCall& call, int64_t first, int64_t count,
               std::byte* memory) const {
    const ItemWork& work = *call.kernel.work;
    const int64_t each = work.items / band.items;
    const auto address = [&](int slot, int64_t item_bytes) {
      return slots_[slot].kind == Slot::Kind::kSlab
                 ? memory + slots_[slot].offset
                 : static_cast<std::byte*>(addresses_[slot]) + first * each * item_bytes;
    };
    absl::InlinedVector<const void*, 24> inputs;
    for (const int input : call.inputs)
      inputs.push_back(address(input, work.input_bytes[inputs.size()]));
    Located(call.location, [&] {
      RunItems(work,
               {inputs.data(), address(call.output, work.output_bytes), memory + band.slab_bytes},
               first * each, count * each);
    });
  }

  void RequireRoom(const KernelCall& call) const {
    std::vector<std::span<const std::string>> texts;
    texts.reserve(call.inputs.size());
    for (const int input : call.inputs)
      texts.push_back(StringsAt(addresses_[input], slots_[input].spec));
    RequireRoomForText(texts, slots_[call.output].spec.size());
  }

  const std::span<Slot> slots_;
  const std::span<const KernelCall> calls_;
  void** const addresses_;  // By slot.
  const void** const arguments_;
  const std::span<Leaf> registers_;
  std::byte* const scratch_;
};

void Plan::Run(const Segment& segment, std::span<Leaf> registers, std::byte* arena,
               Profile* profile) {
  Execution execution(*this, registers, arena);
  for (const Band& band : schedule_.bands) {
    profile == nullptr ? execution.Run(band) : execution.RunTimed(band, *profile);
    if (instrumentation_.numerics) execution.CheckNumerics(schedule_.calls[band.begin]);
  }
  for (const Output& output : outputs_) {
    const Tensor& tensor = execution.TensorOf(schedule_.slots[output.slot]);
    registers[output.target].tensor =
        tensor.dims() == output.spec.dims ? tensor : tensor.View(output.spec);
  }
  for (const int slot : own_tensors_) schedule_.slots[slot].tensor = {};
  for (const Use& input : segment.inputs) {
    if (input.is_last) registers[input.source].tensor = {};
  }
}

}  // namespace tributary::plan

#include "executors/plan/plan.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/error.h"
#include "tensor/storage/memory_budget.h"
#include "tensor/storage/text_charges.h"

namespace tributary::plan {
namespace {

std::span<const std::string> StringsAt(const void* address, const TensorSpec& spec) {
  if (spec.dtype != DType::kString) return {};
  return {static_cast<const std::string*>(address), static_cast<size_t>(spec.size())};
}

}  // namespace

// A kernel that repeats a long string could use up the machine's memory before its result is
// charged. So there must be room beforehand for strings as long as its operands' are on average.
int64_t Plan::ExpectedText(const KernelCall& call) const {
  double bytes = 0;
  double count = 0;
  for (const int input : call.inputs) {
    for (const std::string& text : StringsAt(addresses_[input], slots_[input].spec)) {
      bytes += static_cast<double>(text.size());
      ++count;
    }
  }
  const auto size = static_cast<double>(slots_[call.output].spec.size());
  return static_cast<int64_t>(std::min(bytes / std::max(count, 1.0) * size, 0x1p62));
}

void Plan::RunInstrumented(const KernelCall& call, const Buffers& buffers, Profile* profile) const {
  const auto start = std::chrono::steady_clock::now();
  call.kernel.run(buffers);
  const auto time = std::chrono::steady_clock::now() - start;
  if (profile != nullptr) profile->Add({call.name, Profile::LineOf(call.location), 1, time});
  if (!instrumentation_.numerics) return;
  std::vector<NumericsCheck::Elements> operands;
  operands.reserve(call.inputs.size());
  for (const int input : call.inputs) operands.push_back({slots_[input].spec, addresses_[input]});
  NumericsCheck::Check(*call.op, operands, {slots_[call.output].spec, buffers.output});
}

void Plan::Run(const Segment& segment, std::span<Leaf> registers, std::byte* arena,
               Profile* profile) {
  for (size_t i = 0; i < slots_.size(); ++i) {
    Slot& slot = slots_[i];
    if (slot.kind == Slot::Kind::kArena) {
      addresses_[i] = arena + slot.offset;
      continue;
    }
    if (slot.kind == Slot::Kind::kTensor) {
      const bool takes_over = slot.input >= 0 && registers[slot.input].tensor.IsUnique();
      slot.tensor = takes_over ? registers[slot.input].tensor : Tensor::Allocate(slot.spec);
    }
    const Tensor& tensor =
        slot.kind == Slot::Kind::kInput ? registers[slot.input].tensor : slot.tensor;
    addresses_[i] = const_cast<void*>(tensor.data());
  }

  for (const KernelCall& call : calls_) {
    for (size_t i = 0; i < call.inputs.size(); ++i) arguments_[i] = addresses_[call.inputs[i]];
    const Buffers buffers{arguments_.data(), addresses_[call.output], arena + scratch_offset_};
    const TensorSpec& result = slots_[call.output].spec;
    Located(call.location, [&] {
      if (result.dtype == DType::kString) const MemoryBudget::Charge room(ExpectedText(call));
      instrumentation_.profile || instrumentation_.numerics
          ? RunInstrumented(call, buffers, profile)
          : call.kernel.run(buffers);
      if (result.dtype == DType::kString) ChargeText(StringsAt(buffers.output, result));
    });
  }

  for (const Output& output : outputs_) {
    const Slot& slot = slots_[output.slot];
    const Tensor& tensor =
        slot.kind == Slot::Kind::kInput ? registers[slot.input].tensor : slot.tensor;
    registers[output.target].tensor =
        tensor.dims() == output.spec.dims ? tensor : tensor.View(output.spec);
  }
  for (Slot& slot : slots_) {
    if (slot.kind == Slot::Kind::kTensor) slot.tensor = {};
  }
  for (const Use& input : segment.inputs) {
    if (input.is_last) registers[input.source].tensor = {};
  }
}

}  // namespace tributary::plan

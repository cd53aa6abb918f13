#include "executors/plan/plan.h"

#include <chrono>
#include <utility>

#include "base/error.h"

namespace tributary::plan {

void Plan::RunWatched(const Step& step, const Buffers& buffers, Profile* profile) const {
  const auto start = std::chrono::steady_clock::now();
  step.kernel.run(buffers);
  const auto time = std::chrono::steady_clock::now() - start;
  if (profile != nullptr) profile->Add({step.name, Profile::LineOf(step.location), 1, time});
  if (!watch_.numerics) return;
  std::vector<NumericsCheck::Elements> operands;
  operands.reserve(step.inputs.size());
  for (const int input : step.inputs) operands.push_back({slots_[input].spec, addresses_[input]});
  NumericsCheck::Check(*step.op, operands, {slots_[step.output].spec, buffers.output});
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

  for (const Step& step : steps_) {
    for (size_t i = 0; i < step.inputs.size(); ++i) arguments_[i] = addresses_[step.inputs[i]];
    const Buffers buffers{arguments_.data(), addresses_[step.output], arena + scratch_offset_};
    Located(step.location, [&] {
      watch_.profile || watch_.numerics ? RunWatched(step, buffers, profile)
                                        : step.kernel.run(buffers);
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

#include "executors/plan/plan.h"

#include <utility>

#include "base/error.h"

namespace tributary::plan {

void Plan::Run(const Segment& segment, std::span<Leaf> registers, std::byte* arena) {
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
    Located(step.location, [&] {
      step.kernel.run({arguments_.data(), addresses_[step.output], arena + scratch_offset_});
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

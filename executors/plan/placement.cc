#include "executors/plan/placement.h"

#include <algorithm>
#include <span>

#include "executors/plan/arena_layout.h"
#include "tensor/cpu/tiling.h"
#include "tensor/storage/block_cache.h"

namespace tributary::plan {
namespace {

using enum Slot::Kind;

class Placement {
 public:
  explicit Placement(Schedule& schedule)
      : schedule_(schedule), slots_(schedule.slots), last_call_(slots_.size(), -1) {
    for (int i = 0; i < std::ssize(schedule.calls); ++i) {
      for (const int input : schedule.calls[i].inputs) last_call_[input] = i;
    }
  }

  void Run() {
    size_t scratch_bytes = 0;
    for (Band& band : schedule_.bands) {
      Place(band);
      scratch_bytes = std::max(scratch_bytes, band.memory_bytes);
    }
    schedule_.scratch_offset = arena_.size();
    schedule_.arena_bytes = arena_.size() + scratch_bytes;
  }

 private:
  void Place(Band& band) {
    const bool is_alone = band.end - band.begin == 1;
    const auto bytes = [&](const Slot& slot) {
      return AlignUp(slot.kind == kSlab ? slot.bytes() / band.items * band.slab : slot.bytes());
    };
    ArenaLayout slabs;
    // Later slabs still read these, so they are freed only when the band ends.
    std::vector<int> freed;
    size_t scratch_bytes = 0;
    for (int i = band.begin; i < band.end; ++i) {
      const KernelCall& call = schedule_.calls[i];
      Slot& result = slots_[call.output];
      if (!is_alone && result.kind == kArena && last_call_[call.output] < band.end)
        result.kind = kSlab;
      bool is_placed = result.kind == kTensor;
      std::vector<int> dying;
      for (const int input : call.inputs) {
        if (last_call_[input] != i) continue;
        last_call_[input] = -1;
        const Slot& slot = slots_[input];
        if (slot.is_output) continue;
        if (MayOverwrite(band, call, input)) {
          if (result.kind == kTensor && slot.kind == kInput && slot.input.is_last)
            result.spares.push_back(slot.input.source);
          if (!is_placed && slot.kind == result.kind) {
            result.offset = slot.offset;
            is_placed = true;
            continue;
          }
        }
        (slot.kind == kSlab ? dying : freed).push_back(input);
      }
      if (!is_placed) result.offset = (result.kind == kSlab ? slabs : arena_).Take(bytes(result));
      for (const int input : dying) slabs.Return(slots_[input].offset, bytes(slots_[input]));
      scratch_bytes = std::max(
          scratch_bytes, is_alone ? call.kernel.scratch_bytes : call.kernel.work->scratch_bytes);
    }
    for (const int input : freed) {
      if (slots_[input].kind == kArena) arena_.Return(slots_[input].offset, bytes(slots_[input]));
    }
    band.slab_bytes = slabs.size();
    band.memory_bytes = slabs.size() + scratch_bytes;
  }

  bool MayOverwrite(const Band& band, const KernelCall& call, int input) const {
    const TensorSpec &given = slots_[input].spec, &result = slots_[call.output].spec;
    if (call.overwrites == KernelCall::kNothing || given.dtype != result.dtype ||
        given.size() != result.size())
      return false;
    // An output keeps the tensor that it takes over.
    if (slots_[call.output].kind == kTensor && given.dims != result.dims) return false;
    if (call.overwrites == KernelCall::kFirst &&
        (input != call.inputs[0] || std::ranges::count(call.inputs, input) > 1))
      return false;
    const auto reads_it_whole = [input](const KernelCall& other) {
      for (size_t i = 0; i < other.inputs.size(); ++i) {
        if (other.inputs[i] == input && other.kernel.work->input_bytes[i] == 0) return true;
      }
      return false;
    };
    const std::span calls = std::span(schedule_.calls).subspan(band.begin, band.end - band.begin);
    return calls.size() == 1 || std::ranges::none_of(calls, reads_it_whole);
  }

  Schedule& schedule_;
  std::vector<Slot>& slots_;
  std::vector<int> last_call_;  // For each slot, the last call that reads it.
  ArenaLayout arena_;
};

}  // namespace

void PlaceValues(Schedule& schedule) { Placement(schedule).Run(); }

}  // namespace tributary::plan

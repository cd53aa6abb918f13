#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "executors/plan/fusion.h"
#include "executors/plan/graph.h"
#include "executors/plan/plan.h"
#include "tensor/cpu/elementwise.h"
#include "tensor/cpu/linalg/matmul.h"
#include "tensor/storage/block_cache.h"

namespace tributary::plan {
namespace {

// Hands out offsets in a buffer that grows as needed.
class ArenaLayout {
 public:
  size_t Take(size_t bytes) {
    std::vector<size_t>& free = free_[bytes];
    if (free.empty()) return std::exchange(size_, size_ + bytes);
    const size_t offset = free.back();
    free.pop_back();
    return offset;
  }
  void Return(size_t offset, size_t bytes) { free_[bytes].push_back(offset); }
  size_t size() const { return size_; }

 private:
  std::map<size_t, std::vector<size_t>> free_;  // By size.
  size_t size_ = 0;
};

size_t BytesOf(const TensorSpec& spec) { return AlignUp(spec.size() * Width(spec.dtype)); }

}  // namespace

class Plan::Planner {
 public:
  Planner(const Segment& segment, std::span<const Leaf> registers, Plan& plan)
      : segment_(segment),
        plan_(plan),
        values_(segment, registers, plan.watch_.numerics),
        slots_(values_.size(), -1) {}

  void Build() {
    if (!plan_.watch_.numerics) Fuse(values_, plan_.watch_.profile);
    std::vector<int> computed;
    for (int i = 0; i < values_.size(); ++i) {
      if (!values_[i].is_needed || !values_[i].has_kernel || values_[i].is_fused) continue;
      Located(segment_.nodes[i].location, [&] { AddStep(i); });
      computed.push_back(i);
    }
    for (const int node : segment_.outputs) {
      plan_.outputs_.push_back(
          {segment_.nodes[node].target, SlotOf(values_[node].root), values_[node].spec()});
    }
    PlaceResults(computed);
    plan_.addresses_.resize(plan_.slots_.size());
  }

 private:
  int SlotOf(int root) {
    if (slots_[root] >= 0) return slots_[root];
    const Graph::Value& value = values_[root];
    Slot slot{.kind = Slot::Kind::kArena, .spec = value.spec()};
    if (value.constant.defined()) {
      slot.kind = Slot::Kind::kConstant;
      slot.tensor = value.constant;
    } else if (!value.has_kernel) {
      const Use& input = segment_.inputs[segment_.nodes[root].input];
      slot.kind = Slot::Kind::kInput;
      slot.input = input.source;
    } else if (value.is_output || value.spec().dtype == DType::kString) {
      slot.kind = Slot::Kind::kTensor;
    }
    plan_.slots_.push_back(std::move(slot));
    roots_.push_back(root);
    return slots_[root] = static_cast<int>(plan_.slots_.size()) - 1;
  }

  void Name(int index, Step& step) const {
    if (!plan_.watch_.profile) return;
    absl::StrAppend(&step.name, step.name.empty() ? "" : ", ",
                    absl::StripPrefix(segment_.nodes[index].op->name(), "ops."));
  }

  ElementwiseLoop::Value AddToLoop(int index, ElementwiseLoop& loop, Step& step,
                                   absl::flat_hash_map<int, ElementwiseLoop::Value>& added) {
    std::vector<ElementwiseLoop::Value> arguments;
    for (const int operand : values_.ArrayOperands(index)) {
      const int root = values_[operand].root;
      const int key = values_[root].is_fused ? root : operand;
      if (!added.contains(key)) {
        if (!values_[root].is_fused) step.inputs.push_back(SlotOf(root));
        const ElementwiseLoop::Value value = values_[root].is_fused
                                                 ? AddToLoop(root, loop, step, added)
                                                 : loop.AddInput(values_[operand].spec());
        added.emplace(key, value);
      }
      arguments.push_back(added.at(key));
    }
    Name(index, step);
    const OpSite& site = values_[index].site;
    return loop.AddStep(segment_.nodes[index].op->primitive->span(site), arguments,
                        site.result.dtype);
  }

  void AddUpdate(const ProductUpdate& update, Step& step) {
    const std::span<const int> factors = values_.ArrayOperands(update.product);
    for (const int operand : {update.base, factors[0], factors[1], update.scale}) {
      if (operand >= 0) step.inputs.push_back(SlotOf(values_[operand].root));
    }
    Name(update.product, step);
    step.kernel =
        MatmulUpdateKernel(values_[update.product].site, update.scale >= 0, update.subtracts);
  }

  void AddStep(int index) {
    Step step{.location = segment_.nodes[index].location, .op = segment_.nodes[index].op};
    if (const std::optional<ProductUpdate>& update = values_[index].update) {
      AddUpdate(*update, step);
      Name(index, step);
    } else if (values_.IsElementwise(index)) {
      ElementwiseLoop loop(values_[index].spec().dims);
      absl::flat_hash_map<int, ElementwiseLoop::Value> added;
      AddToLoop(index, loop, step, added);
      step.kernel = std::move(loop).Finish();
    } else {
      for (const int operand : values_.ArrayOperands(index))
        step.inputs.push_back(SlotOf(values_[operand].root));
      Name(index, step);
      step.kernel = MakeKernel(*segment_.nodes[index].op, values_[index].site);
    }
    step.output = SlotOf(index);
    plan_.arguments_.resize(std::max(plan_.arguments_.size(), step.inputs.size()));
    plan_.steps_.push_back(std::move(step));
  }

  // `computed` has the node of each step. An element-wise step, or an update, may write over what
  // it reads last.
  void PlaceResults(const std::vector<int>& computed) {
    std::vector<Slot>& slots = plan_.slots_;
    std::vector<int> last_step(slots.size(), -1);
    for (int i = 0; i < std::ssize(plan_.steps_); ++i) {
      for (const int input : plan_.steps_[i].inputs) last_step[input] = i;
    }
    ArenaLayout arena;
    size_t scratch_bytes = 0;
    for (int i = 0; i < std::ssize(plan_.steps_); ++i) {
      const Step& step = plan_.steps_[i];
      Slot& result = slots[step.output];
      std::vector<int> dying;
      for (const int input : step.inputs) {
        if (last_step[input] == i && !values_[roots_[input]].is_output) dying.push_back(input);
        if (last_step[input] == i) last_step[input] = -1;
      }
      const auto is_reusable = [&](int input) {
        const Slot& slot = slots[input];
        const bool is_updated =
            (step.op->primitive->updates_in_place || values_[computed[i]].update) &&
            input == step.inputs[0] && std::ranges::count(step.inputs, input) == 1;
        if (plan_.watch_.numerics || !(values_.IsElementwise(computed[i]) || is_updated) ||
            slot.spec.dtype != result.spec.dtype || slot.spec.dims != result.spec.dims) {
          return false;
        }
        return result.kind == Slot::Kind::kArena
                   ? slot.kind == Slot::Kind::kArena
                   : slot.kind == Slot::Kind::kInput &&
                         segment_.inputs[segment_.nodes[roots_[input]].input].is_last;
      };
      if (const auto reused = std::ranges::find_if(dying, is_reusable); reused != dying.end()) {
        result.offset = slots[*reused].offset;
        result.input = slots[*reused].input;
        dying.erase(reused);
      } else if (result.kind == Slot::Kind::kArena) {
        result.offset = arena.Take(BytesOf(result.spec));
      }
      for (const int input : dying) {
        if (slots[input].kind == Slot::Kind::kArena)
          arena.Return(slots[input].offset, BytesOf(slots[input].spec));
      }
      scratch_bytes = std::max(scratch_bytes, step.kernel.scratch_bytes);
    }
    plan_.scratch_offset_ = arena.size();
    plan_.arena_bytes_ = arena.size() + scratch_bytes;
  }

  const Segment& segment_;
  Plan& plan_;
  Graph values_;
  std::vector<int> slots_;  // By node.
  std::vector<int> roots_;  // By slot.
};

Plan::Plan(const Segment& segment, std::span<const Leaf> registers, Watch watch) : watch_(watch) {
  Planner(segment, registers, *this).Build();
}

}  // namespace tributary::plan

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "executors/plan/plan.h"
#include "tensor/kernel_cache.h"
#include "tensor/kernels/elementwise.h"

namespace tributary::plan {
namespace {

// Larger constants are computed on each run, rather than kept for each shape.
constexpr int64_t kFoldedElements = 1024;
// The tiles of this many steps fit in the first-level cache.
constexpr int kMaxFusedSteps = 8;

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
  Planner(const Segment& segment, Plan& plan)
      : segment_(segment), plan_(plan), values_(segment.nodes.size()) {}

  void Build(std::span<const Leaf> registers) {
    for (int i = 0; i < std::ssize(values_); ++i) {
      Located(segment_.nodes[i].location, [&] { Specialise(i, registers); });
    }
    FindReaders();
    if (!plan_.watch_.numerics) Fuse();
    std::vector<int> computed;
    for (int i = 0; i < std::ssize(values_); ++i) {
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
  struct Planned {
    const TensorSpec& spec() const { return site.result; }

    OpSite site;
    Tensor constant;
    int root;  // The node whose memory this is: itself, unless it is a view.
    bool has_kernel = false;
    bool is_needed = false;
    bool is_output = false;
    int readers = 0;
    int last_reader = -1;
    bool is_fused = false;  // Into its one reader.
    int fused_steps = 1;
    int slot = -1;
  };

  void Specialise(int index, std::span<const Leaf> registers) {
    const Segment::Node& node = segment_.nodes[index];
    Planned& value = values_[index];
    value.root = index;
    if (node.op == nullptr) {
      const Tensor& tensor =
          node.input < 0 ? node.constant : registers[segment_.inputs[node.input].source].tensor;
      value.site.result = node.spec;
      value.site.result.dims = tensor.dims();
      if (node.input < 0) value.constant = tensor;
      // A copy, so that the input itself stays unique.
      if (std::ranges::count(segment_.sizing_inputs, node.input) > 0)
        value.constant = Tensor::Scalar(tensor.As<int64_t>());
      return;
    }
    std::vector<Operand> operands;
    Tensors constants;
    for (const int operand : node.operands) {
      const Tensor& constant = values_[operand].constant;
      operands.push_back({values_[operand].spec(), constant.defined() ? &constant : nullptr});
      if (constant.defined()) constants.push_back(constant);
    }
    value.site = Resolve(*node.op, operands, node.attributes);
    if (node.op->primitive->reads_shape_only) {
      value.constant = RunKernel(*node.op, value.site, {});
    } else if (constants.size() == operands.size() && value.spec().size() <= kFoldedElements) {
      value.constant = RunKernel(*node.op, value.site, constants);
      if (plan_.watch_.numerics) NumericsCheck::Check(*node.op, constants, value.constant);
    } else if (IsView(*node.op, value.site)) {
      value.root = values_[node.operands[0]].root;
    } else {
      value.has_kernel = true;
    }
  }

  std::span<const int> ArrayOperands(int index) const {
    return std::span(segment_.nodes[index].operands).first(values_[index].site.operands.size());
  }

  bool CanFail(int index) const {
    return tributary::CanFail(*segment_.nodes[index].op, values_[index].site);
  }

  void FindReaders() {
    for (const int node : segment_.outputs) {
      Planned& root = values_[values_[node].root];
      root.is_needed = root.is_output = true;
    }
    for (int i = static_cast<int>(values_.size()); i-- > 0;) {
      if (!values_[i].has_kernel || !(values_[i].is_needed || CanFail(i))) continue;
      values_[i].is_needed = true;
      for (const int operand : ArrayOperands(i)) {
        Planned& root = values_[values_[operand].root];
        root.is_needed = true;
        root.readers += std::exchange(root.last_reader, i) != i;
      }
    }
  }

  bool IsElementwise(int index) const {
    const Planned& value = values_[index];
    const auto is_string = [](const TensorSpec& spec) { return spec.dtype == DType::kString; };
    return value.has_kernel && segment_.nodes[index].op->primitive->span &&
           value.spec().size() > 0 && std::ranges::none_of(value.site.operands, is_string);
  }

  void Fuse() {
    for (int i = 0; i < std::ssize(values_); ++i) {
      if (!values_[i].is_needed || !IsElementwise(i)) continue;
      Planned& reader = values_[i];
      const auto has_its_shape = [&](int node) {
        return values_[node].spec().dims == reader.spec().dims;
      };
      for (const int operand : ArrayOperands(i)) {
        const int root = values_[operand].root;
        Planned& source = values_[root];
        const auto reads_it_whole = [&](int other) {
          return values_[other].root != root || has_its_shape(other);
        };
        if (source.is_fused || source.readers > 1 || source.is_output || !IsElementwise(root) ||
            CanFail(root) || !has_its_shape(root) ||
            !std::ranges::all_of(ArrayOperands(i), reads_it_whole) ||
            source.fused_steps + reader.fused_steps > kMaxFusedSteps ||
            (plan_.watch_.profile && Profile::LineOf(segment_.nodes[root].location) !=
                                         Profile::LineOf(segment_.nodes[i].location))) {
          continue;
        }
        source.is_fused = true;
        reader.fused_steps += source.fused_steps;
      }
    }
  }

  int SlotOf(int root) {
    Planned& value = values_[root];
    if (value.slot >= 0) return value.slot;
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
    return value.slot = static_cast<int>(plan_.slots_.size()) - 1;
  }

  void Name(int index, Step& step) const {
    if (!plan_.watch_.profile) return;
    absl::StrAppend(&step.name, step.name.empty() ? "" : ", ",
                    absl::StripPrefix(segment_.nodes[index].op->name(), "ops."));
  }

  ElementwiseLoop::Value AddToLoop(int index, ElementwiseLoop& loop, Step& step,
                                   absl::flat_hash_map<int, ElementwiseLoop::Value>& added) {
    std::vector<ElementwiseLoop::Value> arguments;
    for (const int operand : ArrayOperands(index)) {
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

  void AddStep(int index) {
    Step step{.location = segment_.nodes[index].location, .op = segment_.nodes[index].op};
    if (IsElementwise(index)) {
      ElementwiseLoop loop(values_[index].spec().dims);
      absl::flat_hash_map<int, ElementwiseLoop::Value> added;
      AddToLoop(index, loop, step, added);
      step.kernel = std::move(loop).Finish();
    } else {
      for (const int operand : ArrayOperands(index))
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
        const bool is_updated = segment_.nodes[computed[i]].op->primitive->updates_in_place &&
                                input == step.inputs[0] &&
                                std::ranges::count(step.inputs, input) == 1;
        if (plan_.watch_.numerics || !(IsElementwise(computed[i]) || is_updated) ||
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
  std::vector<Planned> values_;  // By node.
  std::vector<int> roots_;       // By slot.
};

Plan::Plan(const Segment& segment, std::span<const Leaf> registers, Watch watch) : watch_(watch) {
  Planner(segment, *this).Build(registers);
}

}  // namespace tributary::plan

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "executors/plan/arena_layout.h"
#include "executors/plan/fusion.h"
#include "executors/plan/graph.h"
#include "executors/plan/plan.h"
#include "tensor/cpu/elementwise.h"
#include "tensor/cpu/linalg/matmul.h"
#include "tensor/cpu/row_update.h"
#include "tensor/storage/block_cache.h"

namespace tributary::plan {
namespace {

size_t BytesOf(const TensorSpec& spec) { return AlignUp(spec.size() * Width(spec.dtype)); }

}  // namespace

class Plan::Planner {
 public:
  Planner(const Segment& segment, std::span<const Leaf> registers, Plan& plan)
      : segment_(segment),
        plan_(plan),
        graph_(segment, registers, plan.instrumentation_.numerics),
        slots_(graph_.size(), -1) {}

  void Build() {
    if (!plan_.instrumentation_.numerics) Fuse(graph_, plan_.instrumentation_.profile);
    std::vector<int> computed;
    for (int i = 0; i < graph_.size(); ++i) {
      if (!graph_[i].is_needed || !graph_[i].has_kernel || graph_[i].is_fused) continue;
      Located(segment_.nodes[i].location, [&] { AddCall(i); });
      computed.push_back(i);
    }
    for (const int node : segment_.outputs) {
      plan_.outputs_.push_back(
          {segment_.nodes[node].target, SlotOf(graph_[node].root), graph_[node].spec()});
    }
    PlaceResults(computed);
    plan_.addresses_.resize(plan_.slots_.size());
  }

 private:
  int SlotOf(int root) {
    if (slots_[root] >= 0) return slots_[root];
    const Graph::NodeInfo& value = graph_[root];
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

  void Name(int index, KernelCall& call) const {
    if (!plan_.instrumentation_.profile) return;
    absl::StrAppend(&call.name, call.name.empty() ? "" : ", ",
                    absl::StripPrefix(segment_.nodes[index].op->name(), "ops."));
  }

  ElementwiseLoop::Ref AddToLoop(int index, ElementwiseLoop& loop, KernelCall& call,
                                 absl::flat_hash_map<int, ElementwiseLoop::Ref>& added) {
    std::vector<ElementwiseLoop::Ref> arguments;
    for (const int operand : graph_.ArrayOperands(index)) {
      const int root = graph_[operand].root;
      const int key = graph_[root].is_fused ? root : operand;
      if (!added.contains(key)) {
        if (!graph_[root].is_fused) call.inputs.push_back(SlotOf(root));
        const ElementwiseLoop::Ref value = graph_[root].is_fused
                                               ? AddToLoop(root, loop, call, added)
                                               : loop.AddInput(graph_[operand].spec());
        added.emplace(key, value);
      }
      arguments.push_back(added.at(key));
    }
    Name(index, call);
    const OpSite& site = graph_[index].site;
    return loop.AddOp(segment_.nodes[index].op->primitive->span(site), arguments,
                      site.result.dtype);
  }

  void AddUpdate(const ProductUpdate& update, KernelCall& call) {
    const std::span<const int> factors = graph_.ArrayOperands(update.product).last(2);
    for (const int operand : {update.base, factors[0], factors[1], update.scale}) {
      if (operand >= 0) call.inputs.push_back(SlotOf(graph_[operand].root));
    }
    Name(update.product, call);
    const Segment::Node& product = segment_.nodes[update.product];
    const bool scatters = product.op->primitive->traits.rows == RowRule::kScatter;
    // A bad index is the scatter's failure.
    if (scatters) call.location = product.location;
    call.kernel = (scatters ? RowUpdateKernel : MatmulUpdateKernel)(
        graph_[update.product].site, update.scale >= 0, update.subtracts);
  }

  void AddCall(int index) {
    KernelCall call{.location = segment_.nodes[index].location, .op = segment_.nodes[index].op};
    if (const std::optional<ProductUpdate>& update = graph_[index].update) {
      AddUpdate(*update, call);
      Name(index, call);
    } else if (graph_.IsElementwise(index)) {
      ElementwiseLoop loop(graph_[index].spec().dims);
      absl::flat_hash_map<int, ElementwiseLoop::Ref> added;
      AddToLoop(index, loop, call, added);
      call.kernel = std::move(loop).Finish();
    } else {
      for (const int operand : graph_.ArrayOperands(index))
        call.inputs.push_back(SlotOf(graph_[operand].root));
      Name(index, call);
      call.kernel = MakeKernel(*segment_.nodes[index].op, graph_[index].site);
    }
    call.output = SlotOf(index);
    plan_.arguments_.resize(std::max(plan_.arguments_.size(), call.inputs.size()));
    plan_.calls_.push_back(std::move(call));
  }

  // `computed` has the node of each call. An element-wise call, or an update, may write over what
  // it reads last.
  void PlaceResults(const std::vector<int>& computed) {
    std::vector<Slot>& slots = plan_.slots_;
    std::vector<int> last_call(slots.size(), -1);
    for (int i = 0; i < std::ssize(plan_.calls_); ++i) {
      for (const int input : plan_.calls_[i].inputs) last_call[input] = i;
    }
    ArenaLayout arena;
    size_t scratch_bytes = 0;
    for (int i = 0; i < std::ssize(plan_.calls_); ++i) {
      const KernelCall& call = plan_.calls_[i];
      Slot& result = slots[call.output];
      std::vector<int> dying;
      for (const int input : call.inputs) {
        if (last_call[input] == i && !graph_[roots_[input]].is_output) dying.push_back(input);
        if (last_call[input] == i) last_call[input] = -1;
      }
      const auto is_reusable = [&](int input) {
        const Slot& slot = slots[input];
        const bool is_updated =
            (call.op->primitive->updates_in_place || graph_[computed[i]].update) &&
            input == call.inputs[0] && std::ranges::count(call.inputs, input) == 1;
        if (plan_.instrumentation_.numerics || !(graph_.IsElementwise(computed[i]) || is_updated) ||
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
      scratch_bytes = std::max(scratch_bytes, call.kernel.scratch_bytes);
    }
    plan_.scratch_offset_ = arena.size();
    plan_.arena_bytes_ = arena.size() + scratch_bytes;
  }

  const Segment& segment_;
  Plan& plan_;
  Graph graph_;
  std::vector<int> slots_;  // By node.
  std::vector<int> roots_;  // By slot.
};

Plan::Plan(const Segment& segment, std::span<const Leaf> registers, Instrumentation instrumentation)
    : instrumentation_(instrumentation) {
  Planner(segment, registers, *this).Build();
}

}  // namespace tributary::plan

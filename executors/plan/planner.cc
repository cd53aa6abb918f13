#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "executors/plan/bands.h"
#include "executors/plan/fusion.h"
#include "executors/plan/graph.h"
#include "executors/plan/placement.h"
#include "executors/plan/plan.h"
#include "executors/plan/row_work.h"
#include "tensor/cpu/elementwise.h"
#include "tensor/cpu/linalg/matmul.h"
#include "tensor/cpu/row_update.h"
#include "tensor/cpu/tiling.h"
#include "tensor/cpu/vector_math.h"

namespace tributary::plan {

class Plan::Planner {
 public:
  Planner(const Segment& segment, std::span<const Leaf> registers, Plan& plan)
      : segment_(segment),
        plan_(plan),
        schedule_(plan.schedule_),
        graph_(segment, registers, plan.instrumentation_.numerics),
        slots_(graph_.size(), -1) {}

  void Build() {
    if (!plan_.instrumentation_.numerics) Fuse(graph_, plan_.instrumentation_.profile);
    for (int i = 0; i < graph_.size(); ++i) {
      if (!graph_[i].is_needed || !graph_[i].has_kernel || graph_[i].is_fused) continue;
      Located(segment_.nodes[i].location, [&] { AddCall(i); });
    }
    for (const int node : segment_.outputs) {
      plan_.outputs_.push_back(
          {segment_.nodes[node].target, SlotOf(graph_[node].root), graph_[node].spec()});
    }
    plan_.instrumentation_.numerics ? KeepCallsApart(schedule_)
                                    : FormBands(schedule_, plan_.instrumentation_.profile);
    PlaceValues(schedule_);
    plan_.addresses_.resize(schedule_.slots.size());
  }

 private:
  int AddSlot(Slot slot) {
    schedule_.slots.push_back(std::move(slot));
    return static_cast<int>(schedule_.slots.size()) - 1;
  }

  int SlotOf(int root) {
    if (slots_[root] >= 0) return slots_[root];
    const Graph::NodeInfo& value = graph_[root];
    Slot slot{Slot::Kind::kArena, value.spec(), value.is_output};
    if (value.constant.defined()) {
      slot.kind = Slot::Kind::kConstant;
      slot.tensor = value.constant;
    } else if (!value.has_kernel) {
      slot.kind = Slot::Kind::kInput;
      slot.input = segment_.inputs[segment_.nodes[root].input];
    } else if (value.is_output || value.spec().dtype == DType::kString) {
      slot.kind = Slot::Kind::kTensor;
    }
    slot.is_table =
        (slot.kind == Slot::Kind::kInput || slot.kind == Slot::Kind::kTensor) && IsTable(slot.spec);
    const int index = static_cast<int>(schedule_.slots.size());
    if (slot.kind == Slot::Kind::kInput && !slot.is_table)
      plan_.plain_inputs_.emplace_back(index, slot.input.source);
    if (slot.kind == Slot::Kind::kTensor) plan_.own_tensors_.push_back(index);
    return slots_[root] = AddSlot(std::move(slot));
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
    const SpanKernel span = segment_.nodes[index].op->primitive->span(site);
    call.is_cheap = call.is_cheap && IsVectorKernel(span);
    return loop.AddOp(span, arguments, site.result.dtype);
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
    call.can_fail = scatters;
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
      call.is_cheap = graph_[index].spec().size() >= kTileElements;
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
    if (plan_.instrumentation_.numerics) return schedule_.calls.push_back(std::move(call));
    call.can_fail |= graph_.CanFail(index);
    call.overwrites = graph_.IsElementwise(index) ? KernelCall::kAny
                      : call.op->primitive->updates_in_place || graph_[index].update
                          ? KernelCall::kFirst
                          : KernelCall::kNothing;
    call.is_cheap |= call.op->primitive->traits.rows == RowRule::kAlongAxis;
    call.rows = RowWorkOf(index, call);
    AddInStages(std::move(call));
  }

  // Packing a product's weights, and finishing a reduction, are calls of their own. The items
  // between them may then join a band.
  void AddInStages(KernelCall call) {
    const std::shared_ptr<const ItemWork> work = call.kernel.work;
    if (work == nullptr || !(work->pack.run || work->finish.run))
      return schedule_.calls.push_back(std::move(call));
    if (plan_.instrumentation_.profile ||
        std::max(schedule_.slots[call.inputs[0]].spec.size(),
                 schedule_.slots[call.output].spec.size()) < kTileElements) {
      call.kernel.work = nullptr;
      return schedule_.calls.push_back(std::move(call));
    }
    const auto add_bytes = [this](int64_t bytes) {
      return AddSlot({Slot::Kind::kArena, {DType::kUint8, {bytes}}});
    };
    ItemWork items = *work;
    KernelCall other = call;
    if (items.pack.run) {
      other.kernel = std::exchange(items.pack, {});
      other.inputs = {call.inputs.back()};
      other.output = call.inputs.back() = add_bytes(items.packed_bytes);
      call.kernel = InItems(std::move(items));
      std::swap(call, other);
    } else {
      other.kernel = std::exchange(items.finish, {});
      call.output = add_bytes(items.items * items.output_bytes);
      other.inputs = {call.output};
      call.kernel = InItems(std::move(items));
    }
    schedule_.calls.push_back(std::move(call));
    AddInStages(std::move(other));
  }

  RowWork RowWorkOf(int index, const KernelCall& call) const {
    const Slot& result = schedule_.slots[call.output];
    const auto is_table_like = [&](int input, const TensorSpec& spec) {
      const Slot& slot = schedule_.slots[input];
      return slot.is_table && slot.spec.dtype == spec.dtype && slot.spec.dims == spec.dims;
    };
    const auto is_number = [&](int input) { return schedule_.slots[input].spec.size() == 1; };
    const Graph::NodeInfo& node = graph_[index];
    const OpTraits& traits = call.op->primitive->traits;
    if (traits.rows == RowRule::kTake && node.site.integer(0) == 0 &&
        is_table_like(call.inputs[0], node.site.operands[0]))
      return {RowWork::kTake};
    if (!result.is_table) return {};
    if (traits.rows == RowRule::kBroadcast)
      return {is_number(call.inputs[0]) ? RowWork::kFill : RowWork::kNone};
    if (node.update) {
      const Graph::NodeInfo& product = graph_[node.update->product];
      const bool scatters =
          graph_.node(node.update->product).op->primitive->traits.rows == RowRule::kScatter;
      if (!scatters || product.spec().dims != result.spec.dims ||
          !is_table_like(call.inputs[0], result.spec))
        return {};
      return {.kind = RowWork::kUpdate, .subtracts = node.update->subtracts};
    }
    const auto suits_loop = [&](int input) {
      return is_number(input) || is_table_like(input, result.spec);
    };
    if (!graph_.IsElementwise(index) || call.can_fail ||
        !std::ranges::all_of(call.inputs, suits_loop))
      return {};
    const std::span<const int> operands = graph_.ArrayOperands(index);
    const auto is_given = [&](int operand) {
      return !graph_[graph_[operand].root].is_fused && graph_[operand].spec().size() > 1;
    };
    if (traits.algebra == Algebra::kSubtract && call.inputs.size() == 2 &&
        std::ranges::all_of(operands, is_given))
      return {RowWork::kDifference};
    const bool accumulates = traits.algebra == Algebra::kAdd && is_given(operands[0]) &&
                             !Reads(operands[1], graph_[operands[0]].root);
    return {.kind = RowWork::kLoop, .addend = accumulates ? 0 : -1};
  }

  // Whether this operand of a loop is the node `root`, or is computed from it within the loop.
  bool Reads(int operand, int root) const {
    const int own = graph_[operand].root;
    return own == root ||
           (graph_[own].is_fused && std::ranges::any_of(graph_.ArrayOperands(own), [&](int inner) {
              return Reads(inner, root);
            }));
  }

  const Segment& segment_;
  Plan& plan_;
  Schedule& schedule_;
  Graph graph_;
  std::vector<int> slots_;  // By node.
};

Plan::Plan(const Segment& segment, std::span<const Leaf> registers, Instrumentation instrumentation)
    : instrumentation_(instrumentation) {
  Planner(segment, registers, *this).Build();
}

}  // namespace tributary::plan

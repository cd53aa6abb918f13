#include "executors/cuda/plan.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "absl/strings/strip.h"
#include "executors/cuda/lowering/stretch_builder.h"
#include "executors/plan/text_room.h"
#include "tensor/ops/kernel_cache.h"
#include "tensor/storage/text_charges.h"

namespace tributary::cuda {

class Plan::Planner {
 public:
  Planner(const plan::Segment& segment, std::span<const Leaf> registers, const PlanOptions& options,
          Plan& plan)
      : segment_(segment),
        checks_(options.instrumentation.numerics),
        plan_(plan),
        graph_(segment, registers, checks_),
        assignments_(Assign(graph_, segment, registers, options)),
        slots_(graph_.size(), -1) {}

  void Build(Queue& queue) {
    const PlanSources sources{graph_,
                              assignments_,
                              std::bind_front(&Planner::SlotOf, this),
                              std::bind_front(&Planner::EndsIn, this),
                              std::bind_front(&Queue::CulpritOf, &queue),
                              std::bind_front(&Queue::Adopt, &queue)};
    plan_.phases_.resize(std::ranges::max(assignments_, {}, &Assignment::phase).phase + 1);
    std::vector<bool> has_kernels(plan_.phases_.size());
    for (int node = 0; node < graph_.size(); ++node) {
      const Assignment& own = assignments_[node];
      Phase& phase = plan_.phases_[own.phase];
      if (own.is_on_host) phase.on_host.push_back(HostOpOf(node));
      if (checks_ && (own.is_on_host || own.kernel != nullptr)) phase.checked = HostOpOf(node);
      if (own.kernel != nullptr) has_kernels[own.phase] = true;
    }
    for (int phase = 0; phase < std::ssize(has_kernels); ++phase) {
      if (has_kernels[phase]) plan_.phases_[phase].on_card = StretchBuilder::Build(sources, phase);
    }
    for (const int node : segment_.outputs)
      plan_.outputs_.emplace_back(graph_.node(node).target, SourceOf(node));
    for (int node = 0; node < graph_.size(); ++node) {
      const int last = assignments_[node].last_phase;
      if (slots_[node] >= 0 && last >= 0 && !graph_[node].is_output)
        plan_.phases_[last].released.push_back(slots_[node]);
    }
    AddInputs();
  }

 private:
  int SlotOf(int node) {
    if (slots_[node] < 0) slots_[node] = plan_.slots_++;
    return slots_[node];
  }

  // A check needs the operands as they were.
  bool EndsIn(int node, int phase) const {
    return !checks_ && !graph_[node].constant.defined() && !graph_[node].is_output &&
           assignments_[node].last_phase == phase;
  }

  Source SourceOf(int node) {
    const int root = graph_[node].root;
    Source source{.constant = graph_[root].constant};
    if (!source.constant.defined()) source.slot = SlotOf(root);
    if (!assignments_[root].has_own_rows) source.spec = graph_[node].spec();
    return source;
  }

  HostOp HostOpOf(int node) {
    const OpSite& site = graph_[node].site;
    HostOp op{&graph_.node(node), {}, site.operands.size(), SourceOf(node)};
    for (const int operand : op.node->operands) op.operands.push_back(SourceOf(operand));
    const auto is_plain_number = [this](int value) {
      return assignments_[graph_[value].root].is_number &&
             graph_[value].spec().dtype != DType::kString;
    };
    if (op.node->op->primitive->span && is_plain_number(node) &&
        std::ranges::all_of(op.node->operands, is_plain_number)) {
      op.on_numbers = op.node->op->primitive->span(site);
    }
    return op;
  }

  void AddInputs() {
    std::vector<bool> is_on_card(plan_.slots_);
    for (const Phase& phase : plan_.phases_) {
      for (const Stretch::Column& column : phase.on_card.columns) {
        if (column.kind == Stretch::Column::kOperand && column.slot >= 0)
          is_on_card[column.slot] = true;
      }
    }
    for (int node = 0; node < graph_.size(); ++node) {
      const int input = graph_.node(node).input, slot = slots_[node];
      if (input >= 0)
        plan_.inputs_.push_back({segment_.inputs[input], slot, slot >= 0 && is_on_card[slot]});
    }
  }

  const plan::Segment& segment_;
  const bool checks_;
  Plan& plan_;
  const plan::Graph graph_;
  const std::vector<Assignment> assignments_;
  std::vector<int> slots_;  // By node.
};

Plan::Plan(const plan::Segment& segment, std::span<const Leaf> registers,
           const PlanOptions& options, Queue& queue) {
  Planner(segment, registers, options, *this).Build(queue);
}

Tensor Plan::Source::View(std::span<const Tensor> slots) const {
  const Tensor& x = In(slots);
  if (!spec || x.spec() == *spec) return x;
  return x.is_dense() ? x.View(*spec) : Block::Of(x)->As(*spec);
}

Tensors Plan::FetchOperands(const HostOp& op, std::span<const Tensor> slots, Queue& queue) {
  Tensors operands;
  std::vector<Tensor*> places;
  operands.reserve(op.operands.size());
  places.reserve(op.operands.size());
  for (const Source& operand : op.operands)
    places.push_back(&operands.emplace_back(operand.View(slots)));
  queue.Fetch(places);
  return operands;
}

void Plan::RunOnHost(const HostOp& op, std::span<Tensor> slots, Queue& queue, Profile* profile) {
  const TensorSpec& spec = *op.result.spec;
  Tensor& result = slots[op.result.slot];
  if (op.on_numbers != nullptr || spec.size() == 0) result = Tensor::Allocate(spec);
  if (op.on_numbers != nullptr) {
    std::array<const void*, 3> numbers{};
    for (size_t i = 0; i < op.operands.size(); ++i) numbers[i] = op.operands[i].In(slots).data();
    op.on_numbers(numbers.data(), result.mutable_data(), 1);
  }
  if (result.defined()) return;

  const Tensors operands = FetchOperands(op, slots, queue);
  const auto start = std::chrono::steady_clock::now();
  if (spec.dtype == DType::kString) {
    std::vector<std::span<const std::string>> texts;
    for (const Tensor& x : operands) texts.push_back(plan::StringsAt(x.data(), x.spec()));
    plan::RequireRoomForText(texts, spec.size());
  }
  result = RunCached(*op.node->op, operands, op.node->attributes);
  if (spec.dtype == DType::kString) ChargeText(result.values<std::string>());
  if (profile == nullptr) return;
  profile->Add({absl::StrCat("cpu: ", absl::StripPrefix(op.node->op->name(), "ops.")),
                Profile::LineOf(op.node->location), 1, std::chrono::steady_clock::now() - start});
}

void Plan::Run(std::span<Leaf> registers, Queue& queue, Profile* profile) const {
  std::vector<Tensor, BlockAllocator<Tensor>> slots(slots_);
  for (const auto& [use, slot, goes_to_card] : inputs_) {
    Tensor& given = registers[use.source].tensor;
    // The register keeps the card's tensor, so a loop copies it only once.
    if (goes_to_card && given.is_dense()) given = queue.Adopt(given);
    if (slot >= 0) slots[slot] = given;
    if (use.is_last) given = {};
  }
  for (const Phase& phase : phases_) {
    for (const HostOp& op : phase.on_host)
      Located(op.node->location, [&] { RunOnHost(op, slots, queue, profile); });
    if (!phase.on_card.launches.empty()) queue.Launch(phase.on_card, slots);
    if (const std::optional<HostOp>& op = phase.checked) {
      Tensors operands = FetchOperands(*op, slots, queue);
      operands.resize(op->arrays);
      Tensor result = op->result.View(slots);
      queue.Fetch(std::array{&result});
      Located(op->node->location, [&] { NumericsCheck::Check(*op->node->op, operands, result); });
    }
    for (const int slot : phase.released) slots[slot] = {};
  }
  for (const auto& [target, source] : outputs_) registers[target].tensor = source.View(slots);
}

}  // namespace tributary::cuda

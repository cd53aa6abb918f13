#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "compiler/ir/blocks.h"
#include "compiler/ir/group_totals.h"
#include "compiler/ir/protection.h"
#include "compiler/mergeable/levels.h"
#include "executors/local/federated_block.h"

// Turns the bindings of a FederatedBlock into its passes and steps.
namespace tributary {
namespace {

// A total without float32 is exact, or has digits to spare.
bool GoesInBlocks(const ir::Type& total) {
  return std::ranges::any_of(ir::Leaves(total), [](const ir::Type& leaf) {
    return leaf.is_tensor() && leaf.spec().dtype == DType::kFloat32;
  });
}

std::optional<std::vector<int>> ReadLeaves(const ir::Expr& function) {
  const auto* const lambda = function.As<ir::Lambda>();
  if (lambda == nullptr || !lambda->parameter) return std::nullopt;
  const std::vector<ir::Expr> free = ir::FreeVariables(lambda->body);
  const ir::ExprSet used(free.begin(), free.end());
  const std::vector<ir::Expr> leaves = ir::Leaves(*lambda->parameter);
  std::vector<int> read;
  for (int i = 0; i < std::ssize(leaves); ++i) {
    if (used.contains(leaves[i])) read.push_back(i);
  }
  return read;
}

}  // namespace

class FederatedBlock::Compiler {
 public:
  Compiler(FederatedBlock& block, int* deliveries) : block_(block), deliveries_(deliveries) {}

  void Compile(std::span<const ir::Binding> bindings) {
    const ir::Expr outputs = ir::MakeStruct(block_.outputs_);
    for (const ir::Expr& input :
         ir::FreeVariables(ir::MakeBlock({bindings.begin(), bindings.end()}, outputs))) {
      (ir::IsPerClient(input) ? block_.client_inputs_ : block_.server_inputs_).push_back(input);
      SlotOf(input);
    }
    const std::vector<int> levels = ir::Levels(bindings);
    std::vector<std::vector<ir::Binding>> by_level(levels.empty() ? 0
                                                                  : std::ranges::max(levels) + 1);
    for (size_t i = 0; i < bindings.size(); ++i) by_level[levels[i]].push_back(bindings[i]);
    CountUses(bindings);
    CloseLargeZeros(bindings);
    block_.passes_.resize(by_level.size() + 1);
    for (size_t level = 0; level < by_level.size(); ++level) AddLevel(by_level[level], level);
    for (const ir::Expr& output : block_.outputs_) block_.output_slots_.push_back(SlotOf(output));
    FindLoadsAndSaves();
    FindLastUses();
  }

 private:
  Slot SlotOf(const ir::Expr& variable) {
    const bool is_per_client = ir::IsPerClient(variable);
    int& count = is_per_client ? block_.client_slots_ : block_.server_slots_;
    const auto [known, is_new] = slots_.try_emplace(variable, Slot{is_per_client, count});
    count += is_new;
    return known->second;
  }

  void CountUses(std::span<const ir::Binding> bindings) {
    for (const ir::Binding& binding : bindings) {
      for (const ir::Expr& variable : ir::FreeVariables(binding.value)) ++uses_[variable];
    }
    for (const ir::Expr& output : block_.outputs_) ++uses_[output];
  }

  // The zero of an aggregation names constants that other bindings make. If it is large, it gets
  // those bindings itself, so that a SharedZero can stand for them.
  void CloseLargeZeros(std::span<const ir::Binding> bindings) {
    ir::ExprMap<ir::Expr> values;
    for (const ir::Binding& binding : bindings) {
      if (!binding.value.node().is_federated) values.emplace(binding.pattern, binding.value);
      if (!binding.value.node().is_federated || ir::RoleOf(binding) != ir::Role::kAggregation)
        continue;
      std::vector<ir::Expr> parts = ir::ArgumentOf(binding.value).As<ir::Struct>()->elements;
      const ir::Expr zero = std::exchange(parts[1], ir::MakeStruct({}));
      if (!SharedZero::IsLarge(zero.type())) continue;
      std::vector<ir::Binding> own;
      for (const ir::Expr& variable : ir::FreeVariables(zero)) {
        if (values.contains(variable)) own.push_back({variable, values.at(variable)});
      }
      const ir::Expr closed = ir::MakeBlock(own, zero);
      if (!SharedZero::For(closed)) continue;
      closed_zeros_.emplace(binding.value, closed);
      const std::vector<ir::Expr> others = ir::FreeVariables(ir::MakeStruct(parts));
      for (const ir::Binding& each : own)
        uses_[each.pattern] -= std::ranges::count(others, each.pattern) == 0 ? 1 : 0;
    }
  }

  Step MakeStep(const std::vector<ir::Expr>& inputs, const ir::Expr* function,
                const std::vector<ir::Expr>& targets) {
    Step step;
    for (const ir::Expr& input : inputs) step.inputs.push_back(SlotOf(input));
    if (function != nullptr) {
      for (const ir::Expr& capture : step.function.emplace(*function).captures())
        step.inputs.push_back(SlotOf(capture));
    }
    for (const ir::Expr& target : targets) step.targets.push_back(SlotOf(target));
    return step;
  }

  Step Compute(const ir::Expr& local, const std::vector<ir::Expr>& targets) {
    const ir::Expr thunk = ir::MakeLambda(std::nullopt, local);
    return MakeStep({}, &thunk, targets);
  }

  // Unplaced bindings in a row are one function, so that they are planned together.
  void FlushUnplaced(std::vector<ir::Binding>& run, Pass& pass) {
    if (run.empty()) return;
    for (const ir::Binding& binding : run) {
      for (const ir::Expr& variable : ir::FreeVariables(binding.value)) --uses_[variable];
    }
    std::vector<ir::Expr> used_outside;
    for (const ir::Binding& binding : run) {
      for (const ir::Expr& variable : ir::Leaves(binding.pattern)) {
        if (uses_[variable] > 0) used_outside.push_back(variable);
      }
    }
    pass.server.push_back(
        Compute(ir::MakeBlock(std::exchange(run, {}), ir::MakeStruct(used_outside)), used_outside));
  }

  void AddLevel(const std::vector<ir::Binding>& bindings, size_t level) {
    Pass& pass = block_.passes_[level];
    std::vector<ir::Binding> unplaced;
    for (const ir::Binding& binding : bindings) {
      if (!binding.value.node().is_federated) {
        unplaced.push_back(binding);
        continue;
      }
      FlushUnplaced(unplaced, pass);
      if (ir::RoleOf(binding) == ir::Role::kAggregation) {
        AddAggregation(binding, pass, block_.passes_[level + 1]);
      } else if (ir::IsJoint(ir::CalledIntrinsic(binding.value))) {
        AddJoint(binding, pass);
      } else {
        (ir::IsPerClient(binding.pattern) ? pass.client : pass.server)
            .push_back(FederatedStep(binding));
      }
    }
    FlushUnplaced(unplaced, pass);
  }

  Step FederatedStep(const ir::Binding& binding) {
    const ir::Expr& argument = ir::ArgumentOf(binding.value);
    switch (*ir::CalledIntrinsic(binding.value)) {
      case ir::IntrinsicId::kMap: {
        const ir::Expr function = ir::Select(argument, 0);
        Step step = MakeStep({ir::Select(argument, 1)}, &function, {binding.pattern});
        if (binding.value.type().is_at(ir::Placement::kParty)) step.at_party = binding.value.type();
        step.read_leaves = ReadLeaves(function);
        return step;
      }
      case ir::IntrinsicId::kCells:
      case ir::IntrinsicId::kGroupTotals: {
        const ir::Expr function = ir::CalledIntrinsic(binding.value) == ir::IntrinsicId::kCells
                                      ? ir::Select(argument, 1)
                                      : ir::GroupTotalsFunction(argument);
        Step step = MakeStep({ir::Select(argument, 0)}, &function, {binding.pattern});
        step.counted = binding.value;
        return step;
      }
      case ir::IntrinsicId::kMask:
      case ir::IntrinsicId::kUnmask: {
        Step step = MakeStep({ir::Select(argument, 0)}, nullptr, {binding.pattern});
        step.secure_sum = ir::SumNumberOf(argument);
        return step;
      }
      case ir::IntrinsicId::kEvalAtServer:
      case ir::IntrinsicId::kEvalAtClients:
        return MakeStep({}, &argument, {binding.pattern});
      case ir::IntrinsicId::kValueAtServer:
      case ir::IntrinsicId::kValueAtClients:
        return Compute(argument, {binding.pattern});
      default:
        // The rest change only the type.
        return MakeStep(ir::Leaves(argument), nullptr, ir::Leaves(binding.pattern));
    }
  }

  void AddJoint(const ir::Binding& binding, Pass& pass) {
    JointStep joint(binding.value, *deliveries_ + 1);
    *deliveries_ += ir::IsDelivery(ir::CalledIntrinsic(binding.value));
    std::vector<ir::Expr> inputs = joint.inputs();
    for (ir::Expr& input : inputs) {
      if (input.As<ir::Reference>()) continue;
      const ir::Expr variable = ir::MakeReference("", input.type());
      pass.server.push_back(Compute(std::exchange(input, variable), {variable}));
    }
    pass.client.push_back(MakeStep(inputs, nullptr, ir::Leaves(binding.pattern)));
    pass.client.back().joint.emplace(std::move(joint));
  }

  void AddAggregation(const ir::Binding& binding, Pass& pass, Pass& next) {
    const std::vector<ir::Expr>& parts = ir::ArgumentOf(binding.value).As<ir::Struct>()->elements;
    const ir::Expr total =
        ir::MakeReference("", ir::Type::Placed(parts[1].type(), ir::Placement::kServer));
    const auto closed = closed_zeros_.find(binding.value);
    const ir::Expr& zero = closed == closed_zeros_.end() ? parts[1] : closed->second;
    Aggregation& aggregation = pass.aggregations.emplace_back(
        Compute(zero, {total}), MakeStep({total, parts[0]}, &parts[2], {total}));
    aggregation.shared_zero = SharedZero::For(zero);
    if (GoesInBlocks(total.type().member()))
      aggregation.merge.emplace(MakeStep({total}, &parts[3], {total}));
    next.server.push_back(MakeStep({total}, &parts[4], {binding.pattern}));
  }

  // The last pass has no steps for clients. It loads the outputs.
  void FindLoadsAndSaves() {
    std::vector<int> made_in(block_.client_slots_, -1);
    const auto read = [&](const Slot& slot, int level) {
      if (!slot.is_per_client || made_in[slot.index] == level) return;
      const auto add = [&slot](std::vector<int>& slots) {
        if (std::ranges::count(slots, slot.index) == 0) slots.push_back(slot.index);
      };
      add(block_.passes_[level].loads);
      if (made_in[slot.index] >= 0) add(block_.passes_[made_in[slot.index]].saves);
    };
    for (int level = 0; level < std::ssize(block_.passes_); ++level) {
      for (const Step& step : block_.passes_[level].client) {
        for (const Slot& input : step.inputs) read(input, level);
        for (const Slot& target : step.targets) {
          if (target.is_per_client) made_in[target.index] = level;
        }
      }
      for (const Aggregation& aggregation : block_.passes_[level].aggregations) {
        for (const Slot& input : aggregation.accumulate.inputs) read(input, level);
      }
    }
    for (const Slot& output : block_.output_slots_)
      read(output, static_cast<int>(block_.passes_.size()) - 1);
  }

  // A step that is given the only handle on an array can overwrite it, or free it. The steps for
  // clients run many times, so they take only the client's own values.
  void FindLastUses() {
    struct Needed {
      bool is_whole = false;
      absl::flat_hash_set<int> leaves;
    };
    std::vector<Needed> at_server(block_.server_slots_);
    for (const Slot& output : block_.output_slots_) {
      if (!output.is_per_client) at_server[output.index].is_whole = true;
    }
    for (Pass& pass : block_.passes_ | std::views::reverse) {
      std::vector<Needed> at_client(block_.client_slots_);
      for (const int slot : pass.saves) at_client[slot].is_whole = true;
      const auto read = [&](Step& step, bool is_repeated) {
        for (Slot& input : step.inputs | std::views::reverse) {
          Needed& later = (input.is_per_client ? at_client : at_server)[input.index];
          const bool may_take = !later.is_whole && (input.is_per_client || !is_repeated);
          input.is_last_use = may_take && later.leaves.empty();
          later.is_whole |= &input != step.inputs.data() || !step.read_leaves || !may_take;
          if (later.is_whole || !step.read_leaves) continue;
          // A map that reads no leaf still needs as many.
          later.leaves.insert(-1);
          std::ranges::copy_if(*step.read_leaves, std::back_inserter(input.last_leaves),
                               [&later](int leaf) { return later.leaves.insert(leaf).second; });
        }
      };
      for (Aggregation& aggregation : pass.aggregations | std::views::reverse) {
        if (aggregation.merge) read(*aggregation.merge, true);
        read(aggregation.accumulate, true);
        read(aggregation.zero, true);
      }
      for (Step& step : pass.client | std::views::reverse) read(step, true);
      for (Step& step : pass.server | std::views::reverse) read(step, false);
    }
  }

  FederatedBlock& block_;
  int* const deliveries_;
  ir::ExprMap<Slot> slots_;
  ir::ExprMap<int> uses_;
  ir::ExprMap<ir::Expr> closed_zeros_;  // By the call of the aggregation.
};

FederatedBlock::FederatedBlock(std::span<const ir::Binding> bindings, std::vector<ir::Expr> outputs,
                               int* deliveries)
    : outputs_(std::move(outputs)) {
  Compiler(*this, deliveries).Compile(bindings);
}

}  // namespace tributary

#include "executors/local/federated_block.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/ordered_fold.h"
#include "compiler/ir/blocks.h"
#include "compiler/ir/group_totals.h"
#include "compiler/ir/protection.h"
#include "compiler/mergeable/levels.h"
#include "executors/cuda/engine.h"
#include "executors/local/cell_check.h"
#include "executors/local/failure_outline.h"
#include "executors/local/safeguards.h"
#include "executors/merge_tree.h"

namespace tributary {
namespace {

// A float32 total that takes in one term after another drifts by a percent over a million terms. It
// stays within a millionth if blocks of this many clients are added up, and then merged in pairs.
constexpr int64_t kBlockClients = 16;

// Any other total is exact, or has digits to spare.
bool GoesInBlocks(const ir::Type& total) {
  return std::ranges::any_of(ir::Leaves(total), [](const ir::Type& leaf) {
    return leaf.is_tensor() && leaf.spec().dtype == DType::kFloat32;
  });
}

bool HasSparseRows(const Value& value) {
  return std::ranges::any_of(value, [](const Leaf& leaf) {
    return leaf.tensor.defined() && leaf.tensor.sparse_rows() != nullptr;
  });
}

// Masks a client's value, or unmasks the server's total.
void ChangeMasks(int64_t sum, Value& value, const Context& context) {
  if (context.card) context.card->ToHost(value);
  Safeguards::Words words;
  for (Leaf& leaf : value) {
    if (!leaf.tensor.IsUnique()) {
      const Tensor shared = std::exchange(leaf.tensor, Tensor::Allocate(leaf.tensor.spec()));
      std::ranges::copy(shared.values<int64_t>(), leaf.tensor.mutable_data<int64_t>());
    }
    words.emplace_back(leaf.tensor.mutable_data<int64_t>(), leaf.tensor.size());
  }
  const Safeguards* const safeguards = context.safeguards;
  if (safeguards == nullptr || !(context.client ? !!safeguards->mask : !!safeguards->unmask))
    throw Error("stage", "a secure sum is out of place");
  context.client ? safeguards->mask(*context.client, sum, words) : safeguards->unmask(sum, words);
}

bool IsDeclaration(const ir::Expr& call) {
  return ir::CalledIntrinsic(call) == ir::IntrinsicId::kCells;
}

// Runs a call of `cells` or of group_totals, and lets the site see its counts.
Value RunCounted(const ir::Expr& call, const LocalFunction& function, Value leaves,
                 const Context& context) {
  CellCheck* const check = context.safeguards ? context.safeguards->cells : nullptr;
  const auto count = [&](Value arguments) {
    Value counts = function.Call(std::move(arguments), context);
    if (context.card) context.card->ToHost(counts);
    return counts;
  };
  if (IsDeclaration(call)) {
    if (check != nullptr) check->AddDeclared(call, [&] { return count(leaves); });
    leaves.resize(leaves.size() - function.captures().size());
    return leaves;
  }
  Value totals = count(std::move(leaves));
  if (check != nullptr) check->AddGroups(call, totals);
  return totals;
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
        return step;
      }
      case ir::IntrinsicId::kCells:
      case ir::IntrinsicId::kGroupTotals: {
        const ir::Expr function = IsDeclaration(binding.value) ? ir::Select(argument, 1)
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
    Aggregation& aggregation = pass.aggregations.emplace_back(
        Compute(parts[1], {total}), MakeStep({total, parts[0]}, &parts[2], {total}));
    aggregation.shared_zero = SharedZero::For(parts[1]);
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
    std::vector<bool> at_server(block_.server_slots_);
    for (const Slot& output : block_.output_slots_) {
      if (!output.is_per_client) at_server[output.index] = true;
    }
    for (Pass& pass : block_.passes_ | std::views::reverse) {
      std::vector<bool> at_client(block_.client_slots_);
      for (const int slot : pass.saves) at_client[slot] = true;
      const auto read = [&](Step& step, bool is_repeated) {
        for (Slot& input : step.inputs | std::views::reverse) {
          auto is_needed = (input.is_per_client ? at_client : at_server)[input.index];
          input.is_last_use = !is_needed && (input.is_per_client || !is_repeated);
          is_needed = true;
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
};

class FederatedBlock::Execution {
 public:
  Execution(const FederatedBlock& block, std::vector<Value> inputs, const Context& context,
            const Slice* slice)
      : block_(block),
        context_(context),
        slice_(slice),
        server_(std::move(inputs)),
        saved_(block.client_slots_) {
    server_.resize(block.server_slots_);
  }

  PlacedValues Run() {
    for (const Pass& pass : block_.passes_) {
      ClientValues none;
      for (const Step& step : pass.server) Apply(step, {}, none, context_);
      for (const Aggregation& each : pass.aggregations) Reset(each);
      if (!pass.client.empty() || !pass.aggregations.empty()) RunClients(pass);
    }
    PlacedValues outputs;
    for (const Slot& slot : block_.output_slots_) {
      PlacedValue& output = outputs.emplace_back();
      if (!slot.is_per_client) output.value = server_[slot.index];
      for (int64_t i = 0; slot.is_per_client && i < std::ssize(slice_->clients); ++i) {
        output.per_client.push_back(Load(slot.index, i));
      }
    }
    return outputs;
  }

 private:
  using ClientValues = std::vector<Value, BlockAllocator<Value>>;

  Value& At(const Slot& slot, ClientValues& own) {
    return slot.is_per_client ? own[slot.index] : server_[slot.index];
  }

  // `leaves`, unless empty, stands in for the first input.
  void Apply(const Step& step, Value leaves, ClientValues& own, const Context& context) {
    for (const Slot& input : std::span(step.inputs).subspan(!leaves.empty())) {
      Append(leaves, At(input, own));
      if (input.is_last_use) At(input, own).clear();
    }
    if (step.secure_sum) {
      ChangeMasks(*step.secure_sum, leaves, context);
    } else if (step.joint) {
      leaves = step.joint->Run(std::move(leaves), context);
    } else if (step.at_party && step.at_party->party() != context.client->name) {
      leaves = PlaceholderValue(step.at_party->member());
    } else if (step.counted) {
      leaves = RunCounted(*step.counted, *step.function, std::move(leaves), context);
    } else if (step.function) {
      leaves = step.function->Call(std::move(leaves), context);
    }
    if (step.targets.size() == 1) {
      At(step.targets[0], own) = std::move(leaves);
      return;
    }
    for (size_t i = 0; i < step.targets.size(); ++i)
      At(step.targets[i], own) = {std::move(leaves[i])};
  }

  void Reset(const Aggregation& aggregation, bool may_share = true) {
    Value& total = server_[aggregation.zero.targets[0].index];
    const auto compute = [&] {
      ClientValues none;
      Apply(aggregation.zero, {}, none, context_);
      return std::move(total);
    };
    const bool is_shared =
        may_share && aggregation.shared_zero != nullptr && context_.card == nullptr;
    total = is_shared ? aggregation.shared_zero->Get(compute) : compute();
  }

  Value Load(int slot, int64_t client) const {
    return slot < std::ssize(slice_->inputs) ? slice_->inputs[slot](client) : saved_[slot][client];
  }

  template <typename Code>
  void AsClient(int64_t client, const Code& code) const {
    CoreTurns::Turn turn(context_.job.cores);
    const MemoryBudget::Scope memory(context_.job.memory);
    Context context = context_;
    context.client = &slice_->clients[client];
    context.turn = &turn;
    try {
      if (context.cancelled.load(std::memory_order_relaxed))
        throw Error("cancelled", "the job was cancelled");
      code(context);
    } catch (Error& error) {
      if (!IsOwnOutline(error))
        error.Prefix(absl::StrCat("on client ", context.client->name, ": "));
      throw;
    }
  }

  // Hands the accumulator of a block of clients to `blocks`. After the last block it holds the
  // total of them all, and after any other it starts from zero again.
  void EndBlock(const Aggregation& aggregation, MergeTree<Value>& blocks, int64_t block,
                bool is_last, const Context& context) {
    ClientValues none;
    Value& total = server_[aggregation.zero.targets[0].index];
    const auto merge = [&](Value left, Value right, int64_t first) {
      Context of_block = context;
      of_block.client = &slice_->clients[first * kBlockClients];
      std::ranges::move(right, std::back_inserter(left));
      Apply(*aggregation.merge, std::move(left), none, of_block);
      return std::move(total);
    };
    blocks.Add({block, block, std::move(total)}, merge);
    if (!is_last) return Reset(aggregation);
    blocks.End(merge);
    total = std::move(blocks.Take()[0].value);
  }

  void RunClients(const Pass& pass) {
    const int64_t clients = std::ssize(slice_->clients);
    std::vector<MergeTree<Value>> blocks(pass.aggregations.size());
    const auto produce = [&](int64_t client) {
      ClientValues own(block_.client_slots_);
      AsClient(client, [&](const Context& context) {
        for (const int slot : pass.loads) own[slot] = Load(slot, client);
        for (const Step& step : pass.client) Apply(step, {}, own, context);
      });
      return own;
    };
    const auto consume = [&](int64_t client, ClientValues own) {
      AsClient(client, [&](const Context& context) {
        const bool is_last = client + 1 == clients;
        for (size_t i = 0; i < blocks.size(); ++i) {
          const Aggregation& aggregation = pass.aggregations[i];
          const Step& step = aggregation.accumulate;
          const bool is_first = client == 0 || (aggregation.merge && client % kBlockClients == 0);
          // The sum of tables with few rows stays as small only if it starts from such a table.
          if (is_first && aggregation.shared_zero && HasSparseRows(At(step.inputs[1], own)))
            Reset(aggregation, /*may_share=*/false);
          // Moving the accumulator in lets the function add in place.
          Apply(step, std::move(server_[step.inputs[0].index]), own, context);
          if (aggregation.merge && (is_last || (client + 1) % kBlockClients == 0))
            EndBlock(aggregation, blocks[i], client / kBlockClients, is_last, context);
        }
      });
      for (const int slot : pass.saves) saved_[slot].push_back(std::move(own[slot]));
    };
    if (context_.card == nullptr) return OrderedFold(*slice_->pool, clients, produce, consume);
    const auto work = [&](int64_t client, absl::FunctionRef<bool()> await_turn) {
      ClientValues own = produce(client);
      if (await_turn()) consume(client, std::move(own));
    };
    // What is saved for each client would fill the card, so it waits on the host.
    const auto finish = [&](int64_t client) {
      AsClient(client, [&](const Context& context) {
        for (const int slot : pass.saves) {
          if (client < std::ssize(saved_[slot])) context.card->ToHost(saved_[slot][client]);
        }
        context.card->Check();
      });
    };
    context_.card->ForEachClient(clients, work, finish);
  }

  const FederatedBlock& block_;
  const Context& context_;
  const Slice* const slice_;
  std::vector<Value> server_;
  std::vector<std::vector<Value>> saved_;  // By slot, then by client.
};

FederatedBlock::FederatedBlock(std::span<const ir::Binding> bindings, std::vector<ir::Expr> outputs,
                               int* deliveries)
    : outputs_(std::move(outputs)) {
  Compiler(*this, deliveries).Compile(bindings);
}

PlacedValues FederatedBlock::Run(std::vector<Value> inputs, const Context& context,
                                 const Slice* slice) const {
  return Execution(*this, std::move(inputs), context, slice).Run();
}

void FederatedBlock::Release() const {
  const auto release = [](const Step& step) {
    if (step.function) step.function->Release();
  };
  for (const Pass& pass : passes_) {
    std::ranges::for_each(pass.server, release);
    std::ranges::for_each(pass.client, release);
    for (const Aggregation& aggregation : pass.aggregations) {
      release(aggregation.zero);
      release(aggregation.accumulate);
      if (aggregation.merge) release(*aggregation.merge);
    }
  }
}

}  // namespace tributary

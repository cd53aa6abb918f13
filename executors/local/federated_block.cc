#include "executors/local/federated_block.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "base/ordered_fold.h"
#include "compiler/ir/blocks.h"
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

// Runs a call of `cells` or of group_totals, and lets the site see its counts.
Value RunCounted(const ir::Expr& call, const LocalFunction& function, Value leaves,
                 const Context& context) {
  CellCheck* const check = context.safeguards ? context.safeguards->cells : nullptr;
  const auto count = [&](Value arguments) {
    Value counts = function.Call(std::move(arguments), context);
    if (context.card) context.card->ToHost(counts);
    return counts;
  };
  if (ir::CalledIntrinsic(call) == ir::IntrinsicId::kCells) {
    if (check != nullptr) check->AddDeclared(call, [&] { return count(leaves); });
    leaves.resize(leaves.size() - function.captures().size());
    return leaves;
  }
  Value totals = count(std::move(leaves));
  if (check != nullptr) check->AddGroups(call, totals);
  return totals;
}

}  // namespace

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
      for (const int leaf : input.last_leaves) At(input, own)[leaf] = {};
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

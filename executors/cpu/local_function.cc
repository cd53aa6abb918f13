#include "executors/cpu/local_function.h"

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "absl/container/node_hash_map.h"
#include "absl/strings/strip.h"
#include "absl/synchronization/mutex.h"
#include "base/error.h"
#include "compiler/ir/asset.h"
#include "compiler/ir/blocks.h"
#include "executors/cpu/routine.h"
#include "executors/cuda/engine.h"
#include "executors/local/private_sums.h"
#include "executors/plan/plan.h"
#include "tensor/dispatch.h"

namespace tributary {
namespace {

constexpr size_t kMaxPlansOfSegment = 128;

class Machine;

// Runs a routine for any number of threads at once, each on a machine of its own.
class Machines {
 public:
  explicit Machines(const plan::Routine* routine) : routine_(routine) {}

  Contribution Call(Value arguments, const Context& context);
  void Release();

 private:
  const plan::Routine* const routine_;
  absl::Mutex mutex_;
  std::vector<std::unique_ptr<Machine>> idle_ ABSL_GUARDED_BY(mutex_);
};

// The registers, plans and memory of one call at a time.
class Machine {
 public:
  explicit Machine(const plan::Routine& routine)
      : routine_(routine), registers_(routine.registers), plans_(routine.segments) {
    for (const auto& [target, value] : routine.constants) registers_[target].tensor = value;
  }

  int64_t arena_bytes() const { return arena_.defined() ? arena_.size() : 0; }

  Value Call(Value arguments, const Context& context) {
    context_ = &context;
    for (const auto& [target, data] : routine_.data) {
      registers_[target].tensor = Supply(data);
      if (context.card && data.asset) context.card->Share({&registers_[target], 1});
    }
    Assign(routine_.arguments, arguments);
    const std::span instructions = routine_.body.instructions;
    Execute(instructions.first(routine_.staleness_due));
    for (const plan::Register target : routine_.staleness)
      registers_[target].tensor = Supply({ir::Data::Source::kStaleness});
    Execute(instructions.subspan(routine_.staleness_due));
    Value results = Read(routine_.body.results);
    for (const plan::Register argument : routine_.arguments) registers_[argument] = {};
    // The machine may outlive the job, and must not keep its memory on a card.
    for (const auto& [target, data] : routine_.data) registers_[target] = {};
    return results;
  }

 private:
  struct Plans {
    absl::node_hash_map<std::vector<int64_t>, plan::Plan> by_shapes;
    std::pair<const std::vector<int64_t>, plan::Plan>* last = nullptr;
    size_t dropped = 0;
  };

  Tensor Supply(const ir::Data& data) const {
    switch (data.source) {
      case ir::Data::Source::kRound:
        return context_->invocation.round;
      case ir::Data::Source::kPopulation:
        return context_->invocation.population;
      case ir::Data::Source::kKey:
        return static_cast<int64_t>(context_->Key());
      case ir::Data::Source::kFractionBits:
        return context_->job.fraction_bits;
      case ir::Data::Source::kAsset:
        return data.asset->elements();
      case ir::Data::Source::kClient:
        if (context_->client == nullptr) throw ir::OnlyAtClients(data.source);
        return context_->client->place;
      case ir::Data::Source::kStaleness:
        if (context_->client == nullptr) throw ir::OnlyAtClients(data.source);
        return context_->staleness != nullptr ? (*context_->staleness)() : 0;
      case ir::Data::Source::kParameter:
        break;
    }
    return context_->job.parameters.at(data.name);
  }

  Leaf Read(const plan::Use& use) {
    return use.is_last ? std::exchange(registers_[use.source], {}) : registers_[use.source];
  }

  Value Read(const plan::Uses& uses) {
    Value leaves;
    leaves.reserve(uses.size());
    for (const plan::Use& use : uses) leaves.push_back(Read(use));
    return leaves;
  }

  Value ReadOnHost(const plan::Uses& uses) {
    Value leaves = Read(uses);
    if (context_->card) context_->card->ToHost(leaves);
    return leaves;
  }

  bool Holds(const plan::Use& condition) {
    Leaf leaf = Read(condition);
    if (!leaf.tensor.is_dense()) context_->card->ToHost({&leaf, 1});
    return *leaf.tensor.data<bool>();
  }

  void Assign(const std::vector<plan::Register>& targets, Value& leaves) {
    for (size_t i = 0; i < targets.size(); ++i) registers_[targets[i]] = std::move(leaves[i]);
  }

  void Execute(std::span<const plan::Instruction> instructions) {
    for (const plan::Instruction& instruction : instructions) {
      std::visit([&](const auto& kind) { Execute(kind, instruction); }, instruction.kind);
      for (const plan::Register dead : instruction.released) registers_[dead] = {};
    }
  }

  Value Run(const plan::Block& block) {
    Execute(block.instructions);
    return Read(block.results);
  }

  plan::Plan& PlanFor(const plan::Segment& segment) {
    const auto input = [&](int i) -> const Tensor& {
      return registers_[segment.inputs[i].source].tensor;
    };
    const JobContext& job = context_->job;
    const plan::Instrumentation instrumentation{job.profile != nullptr, job.check_numerics};
    shapes_.assign({instrumentation.profile, instrumentation.numerics});
    for (const int i : segment.open_inputs)
      shapes_.insert(shapes_.end(), input(i).dims().begin(), input(i).dims().end());
    for (const int i : segment.sizing_inputs) shapes_.push_back(*input(i).data<int64_t>());
    Plans& plans = plans_[segment.id];
    if (plans.last == nullptr || plans.last->first != shapes_) {
      plans.last = nullptr;
      auto found = plans.by_shapes.find(shapes_);
      if (found == plans.by_shapes.end()) {
        // Dropping the oldest would lose every plan to shapes that come round in the same order.
        if (plans.by_shapes.size() == kMaxPlansOfSegment)
          plans.by_shapes.erase(
              std::next(plans.by_shapes.begin(), ++plans.dropped % kMaxPlansOfSegment));
        const auto start = std::chrono::steady_clock::now();
        found = plans.by_shapes.emplace(shapes_, plan::Plan(segment, registers_, instrumentation))
                    .first;
        if (job.profile)
          job.profile->Add({"(planning)", "", 1, std::chrono::steady_clock::now() - start});
      }
      plans.last = &*found;
    }
    return plans.last->second;
  }

  void Execute(const plan::Segment& segment, const plan::Instruction& /*instruction*/) {
    if (context_->card && context_->card->Run(segment, registers_)) return;
    plan::Plan& plan = PlanFor(segment);
    const auto bytes = static_cast<int64_t>(plan.schedule().arena_bytes);
    if (!arena_.defined() || arena_.size() < bytes) {
      arena_ = {};
      arena_ = Tensor::Allocate({DType::kUint8, {bytes}});
    }
    plan.Run(segment, registers_, arena_.mutable_data<std::byte>(), context_->job.profile.get());
  }

  void Execute(const plan::Branch& branch, const plan::Instruction& instruction) {
    Value results = Run(Holds(branch.condition) ? branch.then_block : branch.else_block);
    Assign(instruction.targets, results);
  }

  void Execute(const plan::Loop& loop, const plan::Instruction& instruction) {
    for (Value state = Read(loop.initial);; state = Run(loop.body)) {
      Assign(instruction.targets, state);
      if (context_->cancelled.load(std::memory_order_relaxed))
        throw Error("cancelled", "the job was cancelled");
      if (context_->turn != nullptr) context_->turn->Offer();
      Execute(loop.condition.instructions);
      if (!Holds(loop.condition.results[0])) return;
    }
  }

  void Execute(const plan::IntrinsicCall& call, const plan::Instruction& instruction) {
    Value leaves = Read(call.arguments);
    const Leaf first = std::move(leaves[0]);
    leaves.erase(leaves.begin());
    switch (call.id) {
      case ir::IntrinsicId::kPush:
        leaves = {Leaf{.list = first.list.Pushed(std::move(leaves))}};
        break;
      case ir::IntrinsicId::kPop:
        if (first.list.size() > 0) leaves = first.list.first();
        leaves.push_back({.list = first.list.size() > 0 ? first.list.rest() : List()});
        break;
      case ir::IntrinsicId::kLength:
        leaves = {Leaf{first.list.size()}};
        break;
      case ir::IntrinsicId::kPrint:
        Print(*first.tensor.data<std::string>());
        break;
      default:
        throw Error("assert", *first.tensor.data<std::string>()).At(instruction.location);
    }
    Assign(instruction.targets, leaves);
  }

  void Execute(const plan::PrivateCall& call, const plan::Instruction& instruction) {
    // Only a client's contribution is computed on a card. Clipping and noise never are.
    const bool uses_card = call.id == ir::IntrinsicId::kPrivateContribution;
    Value leaves = uses_card ? Read(call.arguments) : ReadOnHost(call.arguments);
    const size_t own = leaves.size() - (call.function ? call.function->captures.size() : 0);
    const Value captures(leaves.begin() + own, leaves.end());
    leaves.resize(own);
    Machines& inner = inner_.try_emplace(&call, call.function.get()).first->second;
    const auto contribute = [&](Value given, const Context& context) {
      Append(given, captures);
      return inner.Call(std::move(given), context);
    };
    Value results = Located(instruction.location, [&] {
      return RunPrivately(call, std::move(leaves), {contribute, [&inner] { inner.Release(); }},
                          *context_);
    });
    Assign(instruction.targets, results);
  }

  void Execute(const plan::Evaluation& call, const plan::Instruction& instruction) {
    Tensors operands;
    for (Leaf& leaf : ReadOnHost(call.arguments)) operands.push_back(std::move(leaf.tensor));
    const auto evaluate = call.op->primitive->evaluate;
    Profile* const profile = evaluate == nullptr ? context_->job.profile.get() : nullptr;
    const auto start =
        profile ? std::chrono::steady_clock::now() : std::chrono::steady_clock::time_point();
    registers_[instruction.targets[0]].tensor = Located(instruction.location, [&] {
      return evaluate ? evaluate(operands, call.attributes)
                      : Apply(*call.op, std::move(operands), call.attributes);
    });
    if (profile == nullptr) return;
    profile->Add({absl::StrCat("secret ", absl::StripPrefix(call.op->name(), "ops.")),
                  Profile::LineOf(instruction.location), 1,
                  std::chrono::steady_clock::now() - start});
  }

  void Print(const std::string& text) const {
    if (!context_->job.print) return;
    // A client that has failed prints nothing more.
    if (context_->card) context_->card->Check();
    context_->job.print(context_->client ? absl::StrCat("[", context_->client->name, "] ", text)
                                         : text);
  }

  const plan::Routine& routine_;
  const Context* context_ = nullptr;
  std::vector<Leaf> registers_;
  std::vector<Plans> plans_;  // By segment.
  std::vector<int64_t> shapes_;
  Tensor arena_;
  std::map<const plan::PrivateCall*, Machines> inner_;
};

void Machines::Release() {
  const absl::MutexLock lock(mutex_);
  idle_.clear();
}

Contribution Machines::Call(Value arguments, const Context& context) {
  std::unique_ptr<Machine> machine;
  if (const absl::MutexLock lock(mutex_); !idle_.empty()) {
    machine = std::move(idle_.back());
    idle_.pop_back();
  }
  if (machine == nullptr) machine = std::make_unique<Machine>(*routine_);
  // A machine that throws is dropped, with whatever its registers hold.
  Contribution results = {machine->Call(std::move(arguments), context), machine->arena_bytes()};
  const absl::MutexLock lock(mutex_);
  idle_.push_back(std::move(machine));
  return results;
}

}  // namespace

struct LocalFunction::State {
  explicit State(const ir::Expr& lambda) : routine(lambda) {}

  const plan::Routine routine;
  Machines machines{&routine};
};

LocalFunction::LocalFunction(const ir::Expr& lambda) : state_(std::make_unique<State>(lambda)) {}
LocalFunction::LocalFunction(LocalFunction&&) noexcept = default;
LocalFunction::~LocalFunction() = default;

const std::vector<ir::Expr>& LocalFunction::captures() const { return state_->routine.captures; }

void LocalFunction::Release() const { state_->machines.Release(); }

Value LocalFunction::Call(Value arguments, const Context& context) const {
  return state_->machines.Call(std::move(arguments), context).leaves;
}

}  // namespace tributary

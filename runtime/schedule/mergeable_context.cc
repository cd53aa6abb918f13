#include "runtime/schedule/mergeable_context.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "compiler/ir/blocks.h"
#include "compiler/mergeable/levels.h"
#include "executors/cuda/engine.h"
#include "executors/local/safeguards.h"
#include "executors/state_file.h"
#include "runtime/schedule/client_bytes.h"
#include "runtime/schedule/joint_driver.h"
#include "runtime/schedule/mergeable_driver.h"
#include "runtime/schedule/partials.h"

namespace tributary {
namespace {

std::string Describe(const Slice& slice) {
  const std::span clients = slice.clients;
  std::string text = clients.empty() ? "no clients" : "client " + clients.front().client.name;
  if (clients.size() > 1) {
    text = absl::StrCat("the ", clients.size(), " clients from ", clients.front().client.name,
                        " to ", clients.back().client.name);
  }
  return slice.worker->name.empty() ? text : absl::StrCat(text, " on worker ", slice.worker->name);
}

// The parties of a joint stage need each other, and the keys of a secure sum are at one worker.
CallPlan PlanOf(const EntryCall& call, const CallWorkers& workers) {
  const ir::Entry& entry = call.entry.source;
  CallPlan plan{.subrounds = call.simulated ? static_cast<int>(workers.cohort.size())
                                            : workers.options.subrounds};
  for (size_t i = 0; i < entry.stages().size(); ++i) {
    const ir::Traffic& traffic = entry.traffic(i);
    if (traffic.is_joint) plan.subrounds = static_cast<int>(workers.cohort.size());
    plan.moves_slices &= !traffic.is_joint && !traffic.is_masked;
    plan.drops_sites &= !traffic.is_joint;
    plan.keeps_values.push_back(!traffic.kept.empty());
  }
  return plan;
}

class MergeableContext {
 public:
  MergeableContext(const EntryCall& call, const CallWorkers& workers, const Context& context)
      : call_(call),
        entry_(call.entry.source),
        context_(context),
        values_(ParametersWith(call.state)),
        dispatcher_(workers, PlanOf(call, workers), context.invocation.id, context.cancelled) {
    safeguards_.unmask = [this](int64_t sum, const Safeguards::Words& words) {
      if (secure_sums_) secure_sums_->collector().Unmask(sum, words);
    };
    safeguards_.charge_clients = [this](const privacy::Mechanism& step) {
      ++result_.spent.of_clients[step];
    };
    context_.safeguards = &safeguards_;
    result_.clients = std::ssize(workers.cohort);
  }

  absl::StatusOr<CallResult> Run() {
    for (const ExecutableStage& stage : call_.entry.stages) {
      TRIB_RETURN_IF_ERROR(RunAtServer(stage.prepare));
      TRIB_RETURN_IF_ERROR(RunSubrounds(stage));
      TRIB_RETURN_IF_ERROR(RunBlock(stage.after_merge, values_, context_, stage.spent));
      if (!TakesState(entry_)) stage.Release();
    }
    TRIB_RETURN_IF_ERROR(RunAtServer(call_.entry.finish));
    auto at_server = call_.entry.finish.outputs().begin();
    for (const ir::Expr& leaf : ir::Leaves(entry_.result())) {
      PlacedValue& value = result_.values.emplace_back();
      if (ir::IsPerClient(leaf)) {
        value.per_client = released_[leaf];
      } else {
        value.value = values_.at(*at_server++);
      }
    }
    if (context_.card) TRIB_RETURN_IF_ERROR(Catch(kFailed, [this] { FetchResults(); }));
    return std::move(result_);
  }

 private:
  using Variables = ir::ExprMap<Value>;

  Variables ParametersWith(const PlacedValues& state) const {
    Variables values = call_.arguments.at_server;
    if (!TakesState(entry_)) return values;
    auto leaf = state.begin();
    for (const ir::Expr& variable : ir::Leaves(entry_.parameters()[0].pattern)) {
      Value& value = values[variable] = leaf++->value;
      if (context_.card) context_.card->Share(value);
    }
    return values;
  }

  // All of them travel together. The card keeps its copy of the state for the next round.
  void FetchResults() {
    Value leaves = LeavesAtServer(result_.values);
    context_.card->ToHostAndKeep(leaves);
    auto next = leaves.begin();
    for (PlacedValue& part : result_.values) {
      for (Leaf& leaf : part.value) leaf = std::move(*next++);
    }
  }

  static std::vector<Value> ValuesOf(const std::vector<ir::Expr>& variables, const Variables& all) {
    std::vector<Value> values;
    values.reserve(variables.size());
    for (const ir::Expr& variable : variables) values.push_back(all.at(variable));
    return values;
  }

  // The block gets the last handles on the `spent` variables, so that it can reuse their memory.
  static absl::Status RunBlock(const FederatedBlock& block, Variables& all, const Context& context,
                               std::span<const ir::Expr> spent = {}) {
    return Catch(kFailed, [&] {
      std::vector<Value> inputs = ValuesOf(block.server_inputs(), all);
      for (const ir::Expr& variable : spent) all.erase(variable);
      PlacedValues outputs = block.Run(std::move(inputs), context);
      for (size_t i = 0; i < outputs.size(); ++i)
        all[block.outputs()[i]] = std::move(outputs[i].value);
    });
  }

  absl::Status RunAtServer(const FederatedBlock& block) {
    return RunBlock(block, values_, context_);
  }

  StageCall CallOf(const Invocation& invocation, int stage, const Variables& all) const {
    const std::vector<ir::Expr>& inputs = call_.entry.stages[stage].up_to_merge.server_inputs();
    return {invocation, stage, std::make_shared<const std::vector<Value>>(ValuesOf(inputs, all)),
            dispatcher_.is_at_sites()};
  }

  // Works out again what the clients of a buffer were sent. It has been printed once already.
  absl::Status PrepareEarlierRounds(const SimulatedBuffer& buffer) {
    JobContext quiet = context_.job;
    quiet.print = nullptr;
    sent_in_round_[context_.invocation.round] = stages_[0];
    for (const Arrival& arrival : buffer.arrivals) {
      if (sent_in_round_.contains(arrival.round)) continue;
      Invocation then = context_.invocation;
      then.round = arrival.round;
      Variables all = ParametersWith(buffer.earlier_states.at(arrival.round));
      TRIB_RETURN_IF_ERROR(
          RunBlock(call_.entry.stages[0].prepare, all, {quiet, then, context_.cancelled}));
      sent_in_round_[arrival.round] = CallOf(then, 0, all);
    }
    return absl::OkStatus();
  }

  absl::Status DriveUpdates(ConsumeSubround consume) {
    const auto request = [this](const Slice& slice) { return Request(0, slice); };
    TRIB_ASSIGN_OR_RETURN(result_.updates,
                          call_.driver->Fill(context_.invocation.round, dispatcher_.workers(),
                                             context_.cancelled, request));
    std::vector<Arrival> arrivals;
    std::ranges::transform(result_.updates, std::back_inserter(arrivals), ArrivalOf);
    int index = 0;
    for (const size_t i : MergeOrder(arrivals)) {
      UpdateDriver::Update& update = result_.updates[i];
      SubroundResult result = std::exchange(update.result, {});
      TRIB_RETURN_IF_ERROR(
          consume({index++, {&update.participant, 1}, update.site.get()}, std::move(result)));
      if (!result_.stored.empty()) result_.stored.back().version = update.invocation;
    }
    return absl::OkStatus();
  }

  absl::Status RunSubrounds(const ExecutableStage& code) {
    const int stage = static_cast<int>(stages_.size());
    stages_.push_back(CallOf(context_.invocation, stage, values_));
    result_.clients = 0;
    Partials partials(code, ValuesOf(code.merge.captures(), values_), context_,
                      dispatcher_.closes_gaps());
    privacy::Composition spent;
    const ClientBytes client_bytes(entry_.stages()[stage]);
    const auto tally = [&](const Slice& slice, SubroundResult& result) {
      CountBytes(stage, slice, result, client_bytes);
      Collect(stage, slice, result);
      privacy::AddInParallel(spent, result.spent);
    };
    const auto consume = [&](const Slice& slice, SubroundResult result) -> absl::Status {
      tally(slice, result);
      const absl::Status status =
          Catch(kFailed, [&] { partials.Add(slice, std::move(result.partial)); });
      if (status.ok()) return status;
      return {status.code(), absl::StrCat(status.message(), "\nnote: on merging the partial of ",
                                          Describe(slice))};
    };
    const auto note = [&](const Slice& slice, SubroundResult result) {
      tally(slice, result);
      return absl::OkStatus();
    };
    TRIB_ASSIGN_OR_RETURN(std::optional<Value> merged, Drive(stage, consume, note));
    privacy::Add(result_.spent.of_rows, spent);
    if (!merged) {
      TRIB_ASSIGN_OR_RETURN(merged, Catch(kFailed, [&] { return partials.Finish(); }));
    }
    values_[entry_.stages()[stage].merged] = std::move(merged).value_or(Value());
    return absl::OkStatus();
  }

  // Chooses the drivers of a stage, by what its traffic needs. It is otherwise like
  // RunMergeableStage.
  absl::StatusOr<std::optional<Value>> Drive(int stage, ConsumeSubround consume,
                                             ConsumeSubround note) {
    if (call_.driver != nullptr) {
      TRIB_RETURN_IF_ERROR(DriveUpdates(consume));
      return std::nullopt;
    }
    if (call_.simulated != nullptr) TRIB_RETURN_IF_ERROR(PrepareEarlierRounds(*call_.simulated));
    const ir::Traffic& traffic = entry_.traffic(stage);
    const auto request = [this](int of, const Slice& slice) { return Request(of, slice); };
    dispatcher_.BeginStage(stage);
    secure_sums_.reset();
    if (traffic.is_masked && !context_.job.quick_secure && !dispatcher_.workers().cohort.empty()) {
      secure_sums_.emplace(dispatcher_, stages_[stage], call_.secure_sum_events);
      TRIB_RETURN_IF_ERROR(secure_sums_->AgreeOnMasks());
    }
    std::optional<Value> merged;
    if (traffic.is_joint) {
      TRIB_ASSIGN_OR_RETURN(const int64_t relayed, RunJointStage(dispatcher_, request, consume));
      result_.bytes_relayed += relayed;
    } else {
      const auto count = [&] { return CountOwnBytes(stage); };
      const MergeableStage mergeable{call_.entry.stages[stage], context_, count};
      TRIB_ASSIGN_OR_RETURN(merged,
                            RunMergeableStage(dispatcher_, mergeable, request, consume, note));
    }
    if (secure_sums_) TRIB_RETURN_IF_ERROR(secure_sums_->CollectShares());
    return merged;
  }

  // The slices of an asynchronous simulation are of different rounds, so they cannot share a
  // request.
  std::optional<int64_t> CountOwnBytes(int stage) const {
    if (call_.simulated != nullptr) return std::nullopt;
    const ir::Traffic& traffic = entry_.traffic(stage);
    std::vector<ir::Type> types;
    types.reserve(traffic.released.size() + 1);
    for (const ir::Expr& variable : traffic.released) types.push_back(variable.type().member());
    const bool has_state = call_.entry.stages[stage].reads_state || !traffic.stored.empty();
    if (has_state && !dispatcher_.is_at_sites()) types.push_back(*call_.client_state);
    const std::span cohort = dispatcher_.workers().cohort;
    const std::optional<int64_t> each = ir::StaticBytes(ir::Type::Struct(std::move(types)));
    int64_t bytes = 0;
    if (!each || __builtin_mul_overflow(*each, std::ssize(cohort), &bytes)) return std::nullopt;
    SubroundRequest all{.stage = stages_[stage]};
    if (!Catch(kFailed, [&] { Supply(cohort, all); }).ok()) return std::nullopt;
    for (const auto& [input, values] : all.supplied) {
      for (const Value& value : values) bytes += BytesOf(value);
    }
    return bytes;
  }

  absl::StatusOr<SubroundRequest> Request(int stage, const Slice& slice) const {
    SubroundRequest request{.stage = stages_[stage], .slice = slice.index};
    if (call_.simulated != nullptr) {
      const Arrival& arrival = call_.simulated->arrivals[slice.index];
      request.stage = sent_in_round_.at(arrival.round);
      request.staleness = arrival.staleness;
    }
    request.clients.reserve(slice.clients.size());
    for (const Participant& participant : slice.clients) {
      Client& client = request.clients.emplace_back(participant.client);
      const ClientStates::State* const state = call_.client_states.Find(participant);
      if (state == nullptr) continue;
      client.version = state->version;
      if (state->value && call_.entry.stages[stage].reads_state)
        request.states.push_back(*state->value);
    }
    TRIB_RETURN_IF_ERROR(Catch(kFailed, [&] { Supply(slice.clients, request); }));
    return request;
  }

  // Adds the clients' values that came with the job.
  void Supply(std::span<const Participant> clients, SubroundRequest& request) const {
    const std::vector<ir::Expr>& inputs =
        call_.entry.stages[request.stage.index].up_to_merge.client_inputs();
    for (int i = 0; i < std::ssize(inputs); ++i) {
      const ir::Expr& input = inputs[i];
      const EntryArguments& given = call_.arguments;
      if (!given.lists.contains(input) && !given.uploads.contains(input) &&
          !given.at_party.contains(input))
        continue;
      std::vector<Value>& values = request.supplied[i];
      for (const Participant& participant : clients)
        values.push_back(GivenValue(input, participant));
    }
  }

  Value GivenValue(const ir::Expr& input, const Participant& participant) const {
    const EntryArguments& given = call_.arguments;
    const ir::Type& type = input.type();
    if (type.is_at(ir::Placement::kParty) && type.party() != participant.client.name)
      return PlaceholderValue(type.member());
    if (const auto list = given.lists.find(input); list != given.lists.end())
      return list->second[participant.index];
    const auto upload = given.uploads.find(input);
    return upload == given.uploads.end() ? given.at_party.at(input)
                                         : upload->second->Of(participant.client.name);
  }

  // It counts each subround by itself, so that the figures do not depend on the workers.
  void CountBytes(int stage, const Slice& slice, const SubroundResult& result,
                  const ClientBytes& client_bytes) {
    const int64_t clients = std::ssize(slice.clients);
    int64_t sent = 0;
    for (const Value& value : *stages_[stage].sent) sent += BytesOf(value);
    int64_t released = 0;
    for (const std::vector<Value>& values : result.released) {
      for (const Value& value : values) released += BytesOf(value);
    }
    result_.bytes_sent += sent * slice.count;
    result_.bytes_received += client_bytes.OfPartial(result.partial) * slice.count + released;
    result_.bytes_to_each += sent * clients;
    result_.bytes_from_each += client_bytes.Of(result.partial, clients) + released;
  }

  // Takes all of a slice's result but its partial.
  void Collect(int stage, const Slice& slice, SubroundResult& result) {
    const ir::Traffic& traffic = entry_.traffic(stage);
    result_.clients += std::ssize(slice.clients);
    for (size_t i = 0; i < traffic.released.size(); ++i)
      std::ranges::move(result.released[i], std::back_inserter(released_[traffic.released[i]]));
    for (size_t i = 0; !traffic.stored.empty() && i < slice.clients.size(); ++i) {
      StoredState& state = result_.stored.emplace_back(slice.clients[i], context_.invocation.id);
      if (state.participant.holder == nullptr) state.value = std::move(result.states[i]);
    }
    if (entry_.name() != Program::kStep || !result_.nan_source.empty()) return;
    if (result.first_with_nan) {
      const int index = slice.index + *result.first_with_nan;
      result_.nan_source = Describe(slice.count == 1 ? slice : dispatcher_.RangeOf(index));
    } else if (!result.is_searched && HasNan(result.partial)) {
      result_.nan_source = Describe(slice);
    }
  }

  const EntryCall& call_;
  const ir::Entry& entry_;
  Safeguards safeguards_;
  Context context_;
  Variables values_;  // At the server.
  ir::ExprMap<std::vector<Value>> released_;
  std::vector<StageCall> stages_;               // Those that have begun.
  std::map<int64_t, StageCall> sent_in_round_;  // In an asynchronous simulation.
  CallResult result_;
  Dispatcher dispatcher_;
  std::optional<SecureSumDriver> secure_sums_;  // Of the latest stage, if that has masks.
};

}  // namespace

std::vector<size_t> MergeOrder(std::span<const Arrival> arrivals) {
  std::vector<size_t> order(arrivals.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(
      order, {}, [arrivals](size_t i) { return std::pair(arrivals[i].round, arrivals[i].place); });
  return order;
}

Arrival ArrivalOf(const UpdateDriver::Update& update) {
  return {NameOf(update.participant), update.participant.client.place, update.round,
          update.staleness};
}

absl::StatusOr<CallResult> RunMergeable(const EntryCall& call, const CallWorkers& workers,
                                        const Context& context) {
  return MergeableContext(call, workers, context).Run();
}

}  // namespace tributary

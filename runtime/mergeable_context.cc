#include "runtime/mergeable_context.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "compiler/ir/blocks.h"
#include "compiler/mergeable/levels.h"
#include "runtime/cohort.h"

namespace tributary {
namespace {

// How many subrounds an executor of a pool may have unmerged, for each of its threads.
constexpr int kWindow = 3;
// How many partials may be on their way while one is merged.
constexpr size_t kPrefetched = 2;

class MergeableContext {
 public:
  MergeableContext(const EntryCall& call, const Context& context)
      : call_(call), context_(context), values_(call.arguments.at_server) {
    if (call.state != nullptr) {
      auto leaf = call.state->begin();
      for (const ir::Expr& variable : ir::Leaves(call.entry.source.parameters()[0].pattern))
        values_[variable] = leaf++->value;
    }
    const std::vector<ClientRange> even = SliceCohort(std::ssize(call.cohort), call.subrounds);
    for (const ClientRange& range :
         CutAtSites(even, [&](int64_t i) { return call.cohort[i].site; })) {
      Executor* const holder = range.begin < range.end ? call.cohort[range.begin].holder : nullptr;
      slices_.push_back({range, holder != nullptr, holder});
    }
  }

  ~MergeableContext() {
    for (const auto& [executor, load] : loads_) executor->End(context_.invocation.id);
  }

  absl::StatusOr<PlacedValues> Run() {
    for (int stage = 0; stage < std::ssize(call_.entry.stages); ++stage) {
      TRIB_RETURN_IF_ERROR(RunAtServer(call_.entry.stages[stage].prepare));
      TRIB_RETURN_IF_ERROR(RunSubrounds(stage));
      TRIB_RETURN_IF_ERROR(RunAtServer(call_.entry.stages[stage].after_merge));
    }
    TRIB_RETURN_IF_ERROR(RunAtServer(call_.entry.finish));
    PlacedValues result;
    auto at_server = call_.entry.finish.outputs().begin();
    for (const ir::Expr& leaf : ir::Leaves(call_.entry.source.result())) {
      result.push_back(ir::IsPerClient(leaf) ? PlacedValue{{}, released_[leaf]}
                                             : PlacedValue{values_.at(*at_server++)});
    }
    return result;
  }

 private:
  struct Slice {
    ClientRange range;
    bool is_at_site;
    // Once chosen it stays, since a stage may leave values there for the next.
    Executor* executor;
    std::unique_ptr<Subround> running;
  };

  std::vector<Value> ValuesOf(const std::vector<ir::Expr>& variables) const {
    std::vector<Value> values;
    values.reserve(variables.size());
    for (const ir::Expr& variable : variables) values.push_back(values_.at(variable));
    return values;
  }

  absl::Status RunAtServer(const FederatedBlock& block) {
    return Catch(kFailed, [&] {
      PlacedValues outputs = block.Run(ValuesOf(block.server_inputs()), context_);
      for (size_t i = 0; i < outputs.size(); ++i)
        values_[block.outputs()[i]] = std::move(outputs[i].value);
    });
  }

  absl::Status RunSubrounds(int stage) {
    const ExecutableStage& code = call_.entry.stages[stage];
    const SubroundRequest shared{.invocation = context_.invocation,
                                 .stage = stage,
                                 .sent = std::make_shared<const std::vector<Value>>(
                                     ValuesOf(code.up_to_merge.server_inputs()))};
    // Sites have no one to share their work with, so they get all of it at once.
    for (Slice& slice : slices_) {
      if (slice.is_at_site) TRIB_RETURN_IF_ERROR(Start(slice, shared));
    }
    Value merged;
    size_t started = 0;
    for (size_t i = 0; i < slices_.size(); ++i) {
      for (;
           started < slices_.size() && (slices_[started].is_at_site || FindRoom(slices_[started]));
           ++started) {
        if (!slices_[started].is_at_site) TRIB_RETURN_IF_ERROR(Start(slices_[started], shared));
      }
      for (size_t j = i; j < std::min(started, i + 1 + kPrefetched); ++j)
        slices_[j].running->Prefetch();
      TRIB_ASSIGN_OR_RETURN(SubroundResult result,
                            std::exchange(slices_[i].running, nullptr)->Take(context_.cancelled));
      --loads_[slices_[i].executor];
      Release(stage, std::move(result.released));
      if (i == 0) {
        merged = std::move(result.partial);
      } else {
        TRIB_ASSIGN_OR_RETURN(merged, Merge(code.merge, static_cast<int64_t>(i), std::move(merged),
                                            std::move(result.partial)));
      }
    }
    values_[call_.entry.source.stages()[stage].merged] = std::move(merged);
    return absl::OkStatus();
  }

  // Gives `slice` the least busy executor if it has none, and says whether that can take it now.
  bool FindRoom(Slice& slice) {
    const auto busyness = [this](Executor* executor) {
      return static_cast<double>(loads_[executor]) / executor->threads();
    };
    Executor* const executor =
        slice.executor ? slice.executor : *std::ranges::min_element(call_.pool, {}, busyness);
    if (busyness(executor) >= kWindow) return false;
    slice.executor = executor;
    return true;
  }

  absl::Status Start(Slice& slice, SubroundRequest request) {
    const std::span clients =
        call_.cohort.subspan(slice.range.begin, slice.range.end - slice.range.begin);
    request.slice = static_cast<int>(&slice - slices_.data());
    request.clients.reserve(clients.size());
    for (const Participant& participant : clients) request.clients.push_back(participant.client);
    TRIB_RETURN_IF_ERROR(Catch(kFailed, [&] { Supply(clients, request); }));
    ++loads_[slice.executor];
    slice.running = slice.executor->Start(std::move(request));
    return absl::OkStatus();
  }

  // Adds the clients' values that came with the job.
  void Supply(std::span<const Participant> clients, SubroundRequest& request) const {
    const std::vector<ir::Expr>& inputs =
        call_.entry.stages[request.stage].up_to_merge.client_inputs();
    for (int i = 0; i < std::ssize(inputs); ++i) {
      const auto list = call_.arguments.lists.find(inputs[i]);
      const auto upload = call_.arguments.uploads.find(inputs[i]);
      const bool is_list = list != call_.arguments.lists.end();
      if (!is_list && upload == call_.arguments.uploads.end()) continue;
      std::vector<Value>& values = request.supplied[i];
      for (const Participant& participant : clients) {
        values.push_back(is_list ? list->second[participant.index]
                                 : upload->second->Of(participant.client.name));
      }
    }
  }

  void Release(int stage, std::vector<std::vector<Value>> values) {
    const std::vector<ir::Expr>& variables = call_.entry.source.traffic(stage).released;
    for (size_t i = 0; i < variables.size(); ++i)
      std::ranges::move(values[i], std::back_inserter(released_[variables[i]]));
  }

  absl::StatusOr<Value> Merge(const LocalFunction& merge, int64_t index, Value left,
                              Value right) const {
    std::ranges::move(right, std::back_inserter(left));
    for (const ir::Expr& capture : merge.captures()) Append(left, values_.at(capture));
    Context context = context_;
    context.merge = index;
    absl::StatusOr<Value> merged =
        Catch(kFailed, [&] { return merge.Call(std::move(left), context); });
    if (merged.ok()) return merged;
    return absl::Status(merged.status().code(),
                        absl::StrCat(merged.status().message(),
                                     "\nnote: on merging the slice that starts at client ",
                                     call_.cohort[slices_[index].range.begin].client.name));
  }

  const EntryCall& call_;
  const Context& context_;
  ir::ExprMap<Value> values_;  // At the server.
  ir::ExprMap<std::vector<Value>> released_;
  std::vector<Slice> slices_;
  absl::flat_hash_map<Executor*, int> loads_;
};

}  // namespace

absl::StatusOr<PlacedValues> RunMergeable(const EntryCall& call, const Context& context) {
  return MergeableContext(call, context).Run();
}

}  // namespace tributary

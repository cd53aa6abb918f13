#include "executors/local_executor.h"

#include <utility>

#include "absl/synchronization/mutex.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "executors/named_rows.h"
#include "executors/pending.h"

namespace tributary {
namespace {

using PerClient = std::shared_ptr<const std::vector<Value>>;

class LocalSubround final : public Subround {
 public:
  absl::StatusOr<SubroundResult> Take(const std::atomic<bool>& cancelled) override {
    return result->Take(cancelled);
  }

  const std::shared_ptr<Pending<SubroundResult>> result =
      std::make_shared<Pending<SubroundResult>>();
};

}  // namespace

struct LocalExecutor::Job {
  JobSetup setup;
  std::map<int, NamedRows> datasets;
};

// One invocation.
struct LocalExecutor::Call {
  PerClient Kept(int slice, const ir::Expr& variable) {
    const absl::MutexLock lock(mutex);
    const auto found = kept.find(std::pair(slice, variable));
    return found == kept.end() ? nullptr : found->second;
  }

  void Keep(int slice, const ir::Expr& variable, std::vector<Value> values) {
    const absl::MutexLock lock(mutex);
    kept[std::pair(slice, variable)] =
        std::make_shared<const std::vector<Value>>(std::move(values));
  }

  std::atomic<bool> cancelled = false;
  absl::Mutex mutex;
  absl::flat_hash_map<std::pair<int, ir::Expr>, PerClient> kept ABSL_GUARDED_BY(mutex);
};

LocalExecutor::LocalExecutor(JobSetup setup, Catalog catalog, ThreadPool& pool)
    : catalog_(std::move(catalog)), pool_(pool), job_(std::make_shared<Job>(std::move(setup))) {}

LocalExecutor::~LocalExecutor() {
  for (const auto& [invocation, call] : calls_) call->cancelled = true;
}

absl::StatusOr<Holdings> LocalExecutor::Open(const std::atomic<bool>& /*cancelled*/) {
  Holdings holdings;
  for (const int index : job_->setup.datasets) {
    const DatasetParameter& parameter = job_->setup.executable->datasets()[index];
    if (!catalog_.Has(parameter.name)) continue;
    TRIB_ASSIGN_OR_RETURN(Dataset dataset, catalog_.Load(parameter.name, parameter.fields));
    const NamedRows& rows =
        job_->datasets.try_emplace(index, std::move(dataset), parameter).first->second;
    holdings[index] = rows.holding();
    if (job_->setup.wants_fingerprints) holdings[index].fingerprint = rows.Fingerprint();
  }
  return holdings;
}

std::unique_ptr<Subround> LocalExecutor::Start(SubroundRequest request) {
  auto subround = std::make_unique<LocalSubround>();
  Run(std::move(request), [result = subround->result](absl::StatusOr<SubroundResult> done) {
    result->Set(std::move(done));
  });
  return subround;
}

void LocalExecutor::Run(SubroundRequest request,
                        std::function<void(absl::StatusOr<SubroundResult>)> done) {
  std::shared_ptr<Call>& call = calls_[request.invocation.id];
  if (call == nullptr) call = std::make_shared<Call>();
  pool_.Schedule(
      [job = job_, call, &pool = pool_, request = std::move(request), done = std::move(done)] {
        done(Catch(kFailed, [&] { return Execute(*job, *call, request, pool); }));
      });
}

void LocalExecutor::End(int64_t invocation) {
  if (auto call = calls_.extract(invocation)) call.mapped()->cancelled = true;
}

SubroundResult LocalExecutor::Execute(const Job& job, Call& call, const SubroundRequest& request,
                                      ThreadPool& pool) {
  const Executable& executable = *job.setup.executable;
  const ExecutableEntry& entry = *executable.Find(request.invocation.entry);
  const FederatedBlock& block = entry.stages[request.stage].up_to_merge;
  FederatedBlock::Slice slice{.clients = request.clients, .pool = &pool};
  for (const ir::Expr& variable : block.client_inputs()) {
    const auto supplied = request.supplied.find(static_cast<int>(slice.inputs.size()));
    const int dataset = executable.DatasetOf(variable);
    if (supplied != request.supplied.end()) {
      slice.inputs.emplace_back([&values = supplied->second](int64_t i) { return values[i]; });
    } else if (const auto rows = job.datasets.find(dataset); rows != job.datasets.end()) {
      slice.inputs.emplace_back(
          [&request, &rows = rows->second](int64_t i) { return rows.Of(request.clients[i].name); });
    } else if (dataset >= 0) {
      slice.inputs.emplace_back(
          [&executable, dataset](int64_t) { return NoRows(executable.datasets()[dataset]); });
    } else if (PerClient kept = call.Kept(request.slice, variable);
               kept && kept->size() == request.clients.size()) {
      slice.inputs.emplace_back([kept = std::move(kept)](int64_t i) { return (*kept)[i]; });
    } else {
      throw Error("stage", "a value that an earlier stage should have kept is not here");
    }
  }

  PlacedValues outputs =
      block.Run(*request.sent, {job.setup.context, request.invocation, call.cancelled}, &slice);
  SubroundResult result{std::move(outputs[0].value)};
  const size_t released = entry.source.traffic(request.stage).released.size();
  for (size_t i = 1; i < outputs.size(); ++i) {
    if (i <= released) {
      result.released.push_back(std::move(outputs[i].per_client));
    } else {
      call.Keep(request.slice, block.outputs()[i], std::move(outputs[i].per_client));
    }
  }
  return result;
}

}  // namespace tributary

#ifndef TRIBUTARY_EXECUTORS_LOCAL_LOCAL_EXECUTOR_H_
#define TRIBUTARY_EXECUTORS_LOCAL_LOCAL_EXECUTOR_H_

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "base/thread_pool.h"
#include "data/catalog.h"
#include "executors/executor.h"
#include "executors/joint/local_dealer.h"
#include "executors/local/named_rows.h"
#include "executors/local/range_run.h"
#include "executors/local/stage_rules.h"

namespace tributary {

// Where a site keeps the state of its clients. Thread-safe.
class ClientStore {
 public:
  virtual ~ClientStore() = default;

  // Returns the state that `client` has under its version.
  virtual absl::StatusOr<Value> Read(const Client& client, const ir::Type& type) = 0;
  // The states are on the disk when this returns. Of each client's earlier versions, only the one
  // that the client names has to stay.
  virtual absl::Status Write(std::span<const Client> clients, std::span<const Value> states,
                             const ir::Type& type, int64_t version) = 0;
};

// Serves requests on this process's threads. A simulation uses one directly, and a worker puts one
// behind its connection, so both compute the same bits.
class LocalExecutor final : public Executor {
 public:
  template <typename Reply>
  using Done = std::function<void(absl::StatusOr<Reply>)>;

  // `pool` must outlive the requests that are started. Requests at a site need a `store`.
  LocalExecutor(JobSetup setup, Catalog catalog, ThreadPool& pool,
                std::shared_ptr<ClientStore> store = nullptr);
  // Cancels what is running, and waits only for parties, updates and the dealer.
  ~LocalExecutor() override;

  absl::StatusOr<Holdings> Open() override;
  int threads() const override;
  FuturePtr<RangeResult> Start(RangeRequest request) override;
  FuturePtr<SubroundResult> Start(UpdateRequest request) override;
  FuturePtr<SubroundResult> Start(PartyRequest request) override;
  FuturePtr<SumReply> Start(BeginSumRequest request) override;
  FuturePtr<SumReply> Start(ContinueSumRequest request) override;
  std::unique_ptr<AnyFuture> Start(DealRequest request) override;
  void Admit(int64_t invocation, int64_t staleness) override;
  void End(int64_t invocation) override;

  // What Open has read, by index in the executable's datasets.
  const std::map<int, NamedRows>& datasets() const;

  // These do what Start does, under a worker's own rules, and hand the reply to `done` on another
  // thread. The request must name a stage of its kind in the program, and its values must have the
  // types of their variables. A failure has an outline, as failure_outline.h describes.
  std::weak_ptr<RangeRun> Run(RangeRequest request, StageRules rules,
                              RangeRun::Observers observers);
  void Run(UpdateRequest request, StageRules rules, std::function<void()> ask_admission,
           Done<SubroundResult> done);
  void Run(PartyRequest request, StageRules rules, Done<SubroundResult> done);
  void Run(BeginSumRequest request, StageRules rules, Done<SumReply> done);
  void Run(ContinueSumRequest request, Done<SumReply> done);

 private:
  struct Job;
  struct Call;
  class Execution;

  std::shared_ptr<Call> CallOf(int64_t invocation);

  // Returns a task that calls `work(job, call)` within the job's memory.
  template <typename Reply, typename Work>
  ThreadPool::Task TaskOf(int64_t invocation, Work work, Done<Reply> done);

  // A simulation on a card holds its subrounds until one is awaited, so that all of them start
  // together and share launches.
  std::weak_ptr<RangeRun> Hold(RangeRequest request, StageRules rules, bool is_sent,
                               RangeRun::Observers observers);
  void StartHeld();

  const Catalog catalog_;
  ThreadPool& pool_;
  std::shared_ptr<Job> job_;
  std::map<int64_t, std::shared_ptr<Call>> calls_;  // By invocation.
  std::vector<ThreadPool::Task> held_;
  // Parties wait for each other, so each has a thread of its own.
  std::map<int, ThreadPool> party_threads_;
  // Updates wait for the server, which may itself be waiting for a subround on the pool.
  std::optional<ThreadPool> update_threads_;
  std::optional<LocalDealer> dealer_;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_LOCAL_EXECUTOR_H_

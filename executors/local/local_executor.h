#ifndef TRIBUTARY_EXECUTORS_LOCAL_LOCAL_EXECUTOR_H_
#define TRIBUTARY_EXECUTORS_LOCAL_LOCAL_EXECUTOR_H_

#include <functional>
#include <memory>
#include <span>

#include "base/thread_pool.h"
#include "data/catalog.h"
#include "executors/executor.h"
#include "executors/local/named_rows.h"

namespace tributary {

// Where a site keeps the state of its clients. Thread-safe.
class ClientStore {
 public:
  virtual ~ClientStore() = default;

  // The state that `client` has under its version.
  virtual absl::StatusOr<Value> Read(const Client& client, const ir::Type& type) = 0;
  // Durably. Of each client's earlier versions, only the one that it names has to stay.
  virtual absl::Status Write(std::span<const Client> clients, std::span<const Value> states,
                             const ir::Type& type, int64_t version) = 0;
};

// Runs subrounds on this process's threads. A simulation uses one directly, and a worker puts one
// behind its connection, so both compute the same bits.
class LocalExecutor final : public Executor {
 public:
  // `pool` must outlive the subrounds that it starts. Those at a site need a `store`.
  LocalExecutor(JobSetup setup, Catalog catalog, ThreadPool& pool,
                std::shared_ptr<ClientStore> store = nullptr);
  // Cancels what is running, and waits only for parties.
  ~LocalExecutor() override;

  absl::StatusOr<Holdings> Open() override;
  int threads() const override { return pool_.size(); }
  std::unique_ptr<Subround> Start(SubroundRequest request) override;
  void End(int64_t invocation) override;

  // What Open has read, by index in the executable's datasets.
  const std::map<int, NamedRows>& datasets() const;

  // Start, with the result handed to `done` on another thread. `request` must name a
  // stage of the program, and its values must have the types of their variables.
  void Run(SubroundRequest request, std::function<void(absl::StatusOr<SubroundResult>)> done);

 private:
  struct Job;
  struct Call;
  class Execution;

  const Catalog catalog_;
  ThreadPool& pool_;
  std::shared_ptr<Job> job_;
  std::map<int64_t, std::shared_ptr<Call>> calls_;  // By invocation.
  // Parties wait for each other, so each has a thread of its own.
  std::map<int, ThreadPool> party_threads_;
};

// The failure of a subround with nothing in it that was computed from data: only where it happened,
// and of what kind it is.
absl::Status WithoutDetails(const absl::Status& failure);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_LOCAL_EXECUTOR_H_

#ifndef TRIBUTARY_EXECUTORS_LOCAL_EXECUTOR_H_
#define TRIBUTARY_EXECUTORS_LOCAL_EXECUTOR_H_

#include <functional>
#include <memory>

#include "base/thread_pool.h"
#include "data/catalog.h"
#include "executors/executor.h"

namespace tributary {

// Runs subrounds on this process's threads. A simulation uses one directly, and a worker puts one
// behind its connection, so both compute the same bits.
class LocalExecutor final : public Executor {
 public:
  // `pool` must outlive the subrounds that it starts.
  LocalExecutor(JobSetup setup, Catalog catalog, ThreadPool& pool);
  // Cancels what is running, and does not wait for it.
  ~LocalExecutor() override;

  absl::StatusOr<Holdings> Open(const std::atomic<bool>& cancelled) override;
  int threads() const override { return pool_.size(); }
  std::unique_ptr<Subround> Start(SubroundRequest request) override;
  void End(int64_t invocation) override;

  // Start, with the result handed to `done` on one of the pool's threads. `request` must name a
  // stage of the program, and its values must have the types of their variables.
  void Run(SubroundRequest request, std::function<void(absl::StatusOr<SubroundResult>)> done);

 private:
  struct Job;
  struct Call;

  static SubroundResult Execute(const Job& job, Call& call, const SubroundRequest& request,
                                ThreadPool& pool);

  const Catalog catalog_;
  ThreadPool& pool_;
  std::shared_ptr<Job> job_;
  std::map<int64_t, std::shared_ptr<Call>> calls_;  // By invocation.
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_EXECUTOR_H_

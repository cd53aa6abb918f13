#ifndef TRIBUTARY_EXECUTORS_JOINT_LOCAL_DEALER_H_
#define TRIBUTARY_EXECUTORS_JOINT_LOCAL_DEALER_H_

#include <atomic>
#include <functional>
#include <memory>

#include "base/thread_pool.h"
#include "executors/executor.h"

namespace tributary {

// Deals for the joint stages of one job, on a thread of this process. Of a request it reads only
// the port and the trust. A subround ends only if it fails, or once the next starts.
class LocalDealer final : public Executor {
 public:
  explicit LocalDealer(std::shared_ptr<MemoryBudget> memory) : memory_(std::move(memory)) {}
  ~LocalDealer() override { *cancelled_ = true; }

  absl::StatusOr<Holdings> Open() override { return Holdings(); }
  int threads() const override { return 1; }
  std::unique_ptr<Subround> Start(SubroundRequest request) override;
  void End(int64_t /*invocation*/) override { *cancelled_ = true; }

  // Start, with a failure handed to `failed` on the dealer's thread.
  void Run(SwitchboardPort port, Trust trust, std::function<void(absl::Status)> failed);

 private:
  const std::shared_ptr<MemoryBudget> memory_;
  std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>();
  ThreadPool thread_{1};
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_JOINT_LOCAL_DEALER_H_

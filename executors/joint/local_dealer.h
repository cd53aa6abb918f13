#ifndef TRIBUTARY_EXECUTORS_JOINT_LOCAL_DEALER_H_
#define TRIBUTARY_EXECUTORS_JOINT_LOCAL_DEALER_H_

#include <atomic>
#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "base/thread_pool.h"
#include "secure/identity/trust.h"
#include "secure/switchboard.h"
#include "tensor/storage/memory_budget.h"

namespace tributary {

// Deals for the joint stages of one job, one stage at a time, on a thread of this process.
class LocalDealer {
 public:
  explicit LocalDealer(std::shared_ptr<MemoryBudget> memory) : memory_(std::move(memory)) {}
  ~LocalDealer() { Stop(); }

  // Deals until Stop or the next Run. If it fails before that, it calls `failed` on its thread.
  void Run(SwitchboardPort port, Trust trust, std::function<void(absl::Status)> failed);
  void Stop() { *cancelled_ = true; }

 private:
  const std::shared_ptr<MemoryBudget> memory_;
  std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>();
  ThreadPool thread_{1};
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_JOINT_LOCAL_DEALER_H_

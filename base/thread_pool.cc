#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/cgroup.h"

namespace tributary {
namespace {

constinit ThreadPool::Task (*carry)(ThreadPool::Task) = [](ThreadPool::Task task) { return task; };

}  // namespace

ThreadPool::Carrier::Carrier(Task (*wrap)(Task)) noexcept { carry = wrap; }

int AllowedCores() {
  cpu_set_t allowed;
  const int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                            ? CPU_COUNT(&allowed)
                            : std::thread::hardware_concurrency();
  return static_cast<int>(std::clamp<int64_t>(cores, 1, CgroupLimits::Read().cores));
}

ThreadPool::ThreadPool(int threads) : idle_(threads) {
  for (int i = 0; i < threads; ++i) threads_.emplace_back([this] { Work(); });
}

ThreadPool::~ThreadPool() {
  const absl::MutexLock lock(mutex_);
  stopping_ = true;
  wake_.SignalAll();
}

void ThreadPool::Schedule(Task task) {
  const absl::MutexLock lock(mutex_);
  --idle_;
  queue_.push_back(carry(std::move(task)));
  wake_.Signal();
}

bool ThreadPool::TrySchedule(Task task) {
  const absl::MutexLock lock(mutex_);
  if (idle_ <= 0 || stopping_) return false;
  --idle_;
  queue_.push_back(carry(std::move(task)));
  wake_.Signal();
  return true;
}

void ThreadPool::Work() {
  const absl::MutexLock lock(mutex_);
  while (!stopping_ || !queue_.empty()) {
    if (queue_.empty()) {
      wake_.Wait(&mutex_);
      continue;
    }
    Task task = std::move(queue_.front());
    queue_.pop_front();
    mutex_.unlock();
    task();
    task = nullptr;
    mutex_.lock();
    ++idle_;
  }
}

}  // namespace tributary

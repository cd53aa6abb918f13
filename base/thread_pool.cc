#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <utility>

namespace tributary {
namespace {

constinit ThreadPool::Task (*carry)(ThreadPool::Task) = [](ThreadPool::Task task) { return task; };

}  // namespace

ThreadPool::Carrier::Carrier(Task (*wrap)(Task)) noexcept { carry = wrap; }

int AllowedCores() {
  cpu_set_t allowed;
  int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                      ? CPU_COUNT(&allowed)
                      : std::thread::hardware_concurrency();
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, (quota + period - 1) / period);
  }
  return static_cast<int>(std::max<int64_t>(cores, 1));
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

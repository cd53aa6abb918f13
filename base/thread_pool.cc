#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/cgroup.h"
#include "base/tiles.h"

namespace tributary {
namespace {

constinit ThreadPool::Task (*carry)(ThreadPool::Task) = [](ThreadPool::Task task) { return task; };

// The pool that helps with this thread's tiles.
constinit thread_local ThreadPool* own_pool = nullptr;
constinit thread_local int own_seat = 0;
// Within a tile, that tile's share of the threads.
constinit thread_local int own_share = INT_MAX;

}  // namespace

ThreadPool::Carrier::Carrier(Task (*wrap)(Task)) noexcept { carry = wrap; }

int AllowedCores() {
  cpu_set_t allowed;
  const int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                            ? CPU_COUNT(&allowed)
                            : std::thread::hardware_concurrency();
  return static_cast<int>(std::clamp<int64_t>(cores, 1, CgroupLimits::Read().cores));
}

int ThreadsForTiles() {
  if (own_pool == nullptr || own_share == 1) return 1;
  return std::clamp(own_pool->idle_.load(std::memory_order_relaxed) + 1, 1,
                    std::min(own_pool->size(), own_share));
}

void ForEachTile(int count, absl::FunctionRef<void(int)> run) {
  const int threads = count > 1 ? ThreadsForTiles() : 1;
  if (threads == 1) {
    for (int tile = 0; tile < count; ++tile) run(tile);
    return;
  }
  ThreadPool* const pool = own_pool;
  pool->Invite(threads - 1);
  pool->board_.Post(own_seat, count, [&, share = std::max(threads / count, 1)](int tile) {
    const ThreadPool::Guest guest(pool);
    const absl::Cleanup restore = [before = std::exchange(own_share, share)] {
      own_share = before;
    };
    run(tile);
  });
}

ThreadPool::Guest::Guest(ThreadPool* pool) : pool_before_(own_pool) {
  if (pool != nullptr) own_pool = pool;
}

ThreadPool::Guest::~Guest() { own_pool = pool_before_; }

ThreadPool::ThreadPool(int threads, CoreTurns* cores)
    : cores_(cores), board_(threads), idle_(threads) {
  for (int seat = 0; seat < threads; ++seat) threads_.emplace_back([this, seat] { Work(seat); });
}

ThreadPool::~ThreadPool() {
  const absl::MutexLock lock(mutex_);
  stopping_ = true;
  wake_.SignalAll();
}

void ThreadPool::Push(Task task) {
  --idle_;
  ++queued_;
  queue_.push_back(carry(std::move(task)));
  wake_.Signal();
}

void ThreadPool::Schedule(Task task) {
  const absl::MutexLock lock(mutex_);
  Push(std::move(task));
}

bool ThreadPool::TrySchedule(Task task) {
  const absl::MutexLock lock(mutex_);
  if (idle_ <= 0 || stopping_) return false;
  Push(std::move(task));
  return true;
}

void ThreadPool::Invite(int helpers) {
  if (helping_ >= helpers) return;
  const absl::MutexLock lock(mutex_);
  for (; helping_ < helpers; ++helping_, ++invitations_) wake_.Signal();
}

void ThreadPool::Help(int seat) {
  const auto help = [&] {
    board_.Help(seat, [this] { return queued_ > 0 || (cores_ != nullptr && cores_->is_wanted()); });
  };
  cores_ == nullptr ? help() : cores_->IfFree(help);
  --helping_;
}

void ThreadPool::Work(int seat) {
  own_seat = seat;
  const absl::MutexLock lock(mutex_);
  while (!stopping_ || !queue_.empty()) {
    if (!queue_.empty()) {
      Task task = std::move(queue_.front());
      queue_.pop_front();
      --queued_;
      mutex_.unlock();
      {
        const Guest guest(this);
        std::exchange(task, nullptr)();
      }
      mutex_.lock();
      ++idle_;
    } else if (invitations_ > 0) {
      --invitations_;
      mutex_.unlock();
      Help(seat);
      mutex_.lock();
    } else {
      wake_.Wait(&mutex_);
    }
  }
}

}  // namespace tributary

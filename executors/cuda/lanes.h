#ifndef TRIBUTARY_EXECUTORS_CUDA_LANES_H_
#define TRIBUTARY_EXECUTORS_CUDA_LANES_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "base/thread_pool.h"
#include "executors/cuda/request.h"

namespace tributary::cuda {

inline constexpr int kMaxLanes = 2048;

// What the code of a client or a subround knows of the lane that it runs in.
struct Lane {
  // Null on any thread that is not running a lane, such as the server's.
  static Lane* Current();

  // From zero up to the size of the pool. Lanes with the same number never run at the same time.
  int thread = 0;
  // Kernels report their failures here. See Guard, in kernels/arguments.h.
  Tensor flag;
  uint32_t guarded_launches = 0;
  bool is_flag_unread = false;
};

// Runs clients side by side, so that one launch serves many of them.
//
// Each subround and each of its clients is a fibre, which runs the same code as on the CPU until it
// needs the card. Once all of them wait, the largest group that waits for the same kernels is
// served. Smaller groups, such as those at a short last batch, keep growing meanwhile. Copies to
// the host come last, since they wait for the card. Thread-safe.
class Lanes : public std::enable_shared_from_this<Lanes> {
 public:
  // Gets requests for the same kernels, oldest first. It serves at least one from the front, and
  // returns how many.
  using Server = std::function<size_t(std::span<Request* const>)>;
  // Waits until the clients before this one have ended their work, and returns false if one failed.
  using AwaitTurn = absl::FunctionRef<bool()>;

  Lanes(int limit, Server server);
  ~Lanes();

  // Runs each subround in a lane, on the threads of `pool`, which is the same in every call. A
  // subround must not throw.
  void Start(std::vector<ThreadPool::Task> subrounds, ThreadPool& pool);

  // From a subround's lane, calls `work` and then `finish` for each client, in a lane of its own.
  // `finish` runs even after `work` has thrown, and what it throws takes precedence. The failure of
  // the first client is rethrown.
  void ForEachClient(int64_t count, absl::FunctionRef<void(int64_t, AwaitTurn)> work,
                     absl::FunctionRef<void(int64_t)> finish);

  // Pauses the current lane until the request has been served.
  static void Await(Request& request);

  // These lower how many lanes the card serves. The others wait, with the youngest last.
  void Limit(int64_t lanes);
  void Halve();

 private:
  struct Member;
  struct Subround;
  struct Host;
  class Batch;

  void Admit() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Wake(Member& member) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Work(Host& host);
  void RunWoken(Host& host) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ShareOutLanes() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::vector<Member*> ChooseGroup() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ServeGroup() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Server server_;
  std::atomic<int64_t> limit_;
  std::atomic<int64_t> subround_count_ = 0;
  std::atomic<int64_t> client_count_ = 0;

  absl::Mutex mutex_;
  ThreadPool* pool_ ABSL_GUARDED_BY(mutex_) = nullptr;
  std::vector<std::unique_ptr<Host>> hosts_ ABSL_GUARDED_BY(mutex_);
  std::deque<ThreadPool::Task> queued_ ABSL_GUARDED_BY(mutex_);
  std::list<Subround> subrounds_ ABSL_GUARDED_BY(mutex_);  // Oldest first.
  int64_t admitted_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::flat_hash_map<const Stretch*, std::vector<Member*>> waiting_ ABSL_GUARDED_BY(mutex_);
  int busy_hosts_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_serving_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_LANES_H_

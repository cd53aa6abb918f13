#ifndef TRIBUTARY_BASE_TILE_BOARD_H_
#define TRIBUTARY_BASE_TILE_BOARD_H_

#include <atomic>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"

namespace tributary {

// Where the threads of a pool post work that is cut into tiles, and where idle ones find it. Each
// thread has a seat, and starts on the same part of every posting, which its caches then hold.
// Thread-safe.
class TileBoard {
 public:
  explicit TileBoard(int seats) : seats_(seats) {}

  // Returns when all the tiles have run.
  void Post(int seat, int count, absl::FunctionRef<void(int)> run);

  // Runs the tiles of others, until `is_needed` or until none has been posted for a while.
  void Help(int seat, absl::FunctionRef<bool()> is_needed);

 private:
  class Posting;

  Posting* Join();

  const int seats_;
  absl::Mutex mutex_;
  std::vector<Posting*> open_ ABSL_GUARDED_BY(mutex_);
  std::atomic<int64_t> posted_ = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_BASE_TILE_BOARD_H_

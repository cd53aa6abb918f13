#include "base/tile_board.h"

#include <immintrin.h>

#include <chrono>
#include <exception>
#include <thread>

#include "base/tiles.h"

namespace tributary {
namespace {

// Waking a thread takes longer than most kernels do, so a helper waits this long for the next.
constexpr std::chrono::microseconds kLinger(300);
// After this many pauses, the thread that is awaited has probably lost its core.
constexpr int kPausesBeforeYield = 2000;

}  // namespace

class TileBoard::Posting {
 public:
  Posting(int count, absl::FunctionRef<void(int)> run) : count_(count), run_(run) {}

  bool has_tiles() const { return taken_.load() != ~uint64_t{0} >> (kMaxTiles - count_); }

  void Work(int seat, int seats, absl::FunctionRef<bool()> stops) {
    const int first = seat * count_ / seats, own = (seat + 1) * count_ / seats - first;
    // It takes the tiles of others from their far end.
    for (int i = 0; i < count_ && has_tiles() && !stops(); ++i) {
      const int tile = (i < own ? first + i : first + count_ - 1 - (i - own)) % count_;
      const uint64_t bit = uint64_t{1} << tile;
      if ((taken_.fetch_or(bit) & bit) == 0) Run(tile);
    }
  }

  void Finish() {
    for (int pauses = 0; helpers > 0; ++pauses)
      pauses < kPausesBeforeYield ? _mm_pause() : std::this_thread::yield();
    if (failure_) std::rethrow_exception(failure_);
  }

  std::atomic<int> helpers = 0;

 private:
  void Run(int tile) {
    try {
      run_(tile);
    } catch (...) {
      const absl::MutexLock lock(mutex_);
      if (tile > failed_) return;
      failed_ = tile;
      failure_ = std::current_exception();
    }
  }

  const int count_;
  const absl::FunctionRef<void(int)> run_;
  std::atomic<uint64_t> taken_ = 0;  // A bit for each tile.
  absl::Mutex mutex_;
  int failed_ = kMaxTiles;
  std::exception_ptr failure_;
};

void TileBoard::Post(int seat, int count, absl::FunctionRef<void(int)> run) {
  Posting posting(count, run);
  {
    const absl::MutexLock lock(mutex_);
    open_.push_back(&posting);
  }
  ++posted_;
  posting.Work(seat, seats_, [] { return false; });
  {
    const absl::MutexLock lock(mutex_);
    std::erase(open_, &posting);
  }
  posting.Finish();
}

TileBoard::Posting* TileBoard::Join() {
  const absl::MutexLock lock(mutex_);
  Posting* least_helped = nullptr;
  for (Posting* const posting : open_) {
    if (posting->has_tiles() && (!least_helped || posting->helpers < least_helped->helpers))
      least_helped = posting;
  }
  if (least_helped != nullptr) ++least_helped->helpers;
  return least_helped;
}

void TileBoard::Help(int seat, absl::FunctionRef<bool()> is_needed) {
  using Clock = std::chrono::steady_clock;
  while (!is_needed()) {
    const int64_t seen = posted_;
    if (Posting* const posting = Join()) {
      posting->Work(seat, seats_, is_needed);
      --posting->helpers;
      continue;
    }
    for (const auto end = Clock::now() + kLinger; posted_ == seen; _mm_pause()) {
      if (is_needed() || Clock::now() > end) return;
    }
  }
}

}  // namespace tributary

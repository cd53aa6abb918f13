#ifndef TRIBUTARY_EXECUTORS_CUDA_DRIVER_CARD_H_
#define TRIBUTARY_EXECUTORS_CUDA_DRIVER_CARD_H_

#include <memory>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "executors/cuda/driver/card_info.h"
#include "executors/cuda/driver/kernel_cache.h"
#include "executors/cuda/driver/stream.h"
#include "executors/cuda/driver/transfers.h"

namespace tributary::cuda {

// A GPU that this process has opened. All of the process's jobs share it, and take turns.
class Card {
 public:
  // One thread's use of the card. Its constructor waits for that of any other to end.
  class Hold {
   public:
    explicit Hold(Card& card) : lock_(card.mutex_), card_(card) { card.stream_.Enter(); }
    Hold(const Hold&) = delete;
    ~Hold() { card_.stream_.Leave(); }

    Stream& stream() const { return card_.stream_; }
    KernelCache& kernels() const { return card_.kernels_; }
    Transfers& transfers() const { return *card_.transfers_; }

   private:
    absl::MutexLock lock_;
    Card& card_;
  };

  // Opens a card once, for the rest of the process. Every failure is a refusal. Thread-safe.
  static absl::StatusOr<Card*> Open(int index);

  const CardInfo& info() const { return info_; }

 private:
  Card(int index, CardInfo info);

  const CardInfo info_;
  absl::Mutex mutex_;
  Stream stream_;
  KernelCache kernels_;
  std::unique_ptr<Transfers> transfers_;
};

// Returns what ListCards says of one card, or a refusal if there is no such card.
absl::StatusOr<CardInfo> FindCard(int index);

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_DRIVER_CARD_H_

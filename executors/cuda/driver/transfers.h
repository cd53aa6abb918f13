#ifndef TRIBUTARY_EXECUTORS_CUDA_DRIVER_TRANSFERS_H_
#define TRIBUTARY_EXECUTORS_CUDA_DRIVER_TRANSFERS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "executors/cuda/driver/kernel_cache.h"
#include "executors/cuda/driver/stream.h"

namespace tributary::cuda {

// Moves bytes between the host and a card through pinned memory. Many small pieces, such as one for
// each lane, travel together. It is used as its stream is.
class Transfers {
 public:
  static constexpr int64_t kTableWords = 1 << 19;

  // A piece on the card must have room up to the next whole word.
  struct Piece {
    Address card;
    void* host;
    int64_t bytes;
  };

  Transfers(const Stream& stream, KernelCache& kernels);

  // Kernels find their operands here. The address never changes, so that graphs can hold it.
  Address table() const { return table_; }
  // Queues a copy into the table. Any later call of this class may overwrite it.
  void SetTable(std::span<const Word> words);

  // The host's memory may change as soon as this returns.
  void Upload(std::span<const Piece> pieces);
  // Waits for the card.
  void Download(std::span<const Piece> pieces);

 private:
  struct Arrival {
    void* to;
    const std::byte* from;
    int64_t bytes;
  };

  std::byte* Stage(int64_t bytes);
  void Drain();
  void Move(std::span<const Piece> pieces, bool is_upload);
  void MoveAlone(const Piece& piece, bool is_upload);
  void MoveTogether(std::span<const Piece> pieces, int64_t words, bool is_upload);

  const Stream& stream_;
  KernelCache& kernels_;
  const Address table_;
  std::byte* const staging_;
  int64_t staged_ = 0;
  std::vector<Arrival> arrivals_;  // What queued copies will bring into the staging memory.
};

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_DRIVER_TRANSFERS_H_

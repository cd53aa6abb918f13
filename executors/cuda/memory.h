#ifndef TRIBUTARY_EXECUTORS_CUDA_MEMORY_H_
#define TRIBUTARY_EXECUTORS_CUDA_MEMORY_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "executors/cuda/driver/card.h"
#include "executors/plan/arena_layout.h"
#include "tensor/kind.h"

namespace tributary::cuda {

class Memory;

// The elements of a tensor that belongs to a card. They are in its memory, or on the host, or both,
// so any of them can make room for others. It is the kind of such tensors, but takes no op.
class Block final : public KindOf<Block>, public std::enable_shared_from_this<Block> {
 public:
  // Its elements are yet to be computed.
  static Tensor Allocate(std::shared_ptr<Memory> memory, const TensorSpec& spec);
  // It has the elements of a dense tensor, which are copied when a kernel first needs them.
  static Tensor Adopt(std::shared_ptr<Memory> memory, const Tensor& dense);
  // Returns null for any other kind of tensor.
  static Block* Of(const Tensor& x);

  Block(std::shared_ptr<Memory> memory, const TensorSpec& spec, Tensor constant);
  ~Block() override;

  std::string name() const override { return "cuda"; }
  std::string device() const override { return "cuda"; }

  int64_t bytes() const { return size * static_cast<int64_t>(Width(dtype)); }
  // Another tensor with these elements.
  Tensor As(TensorSpec spec) { return Tensor::OfKind(std::move(spec), shared_from_this()); }

  const DType dtype;
  const int64_t size;
  // No kernel writes a constant block, so any thread may read its `saved`.
  const bool is_constant;
  // Otherwise these belong to whoever holds the card.
  Tensor saved;  // The elements on the host, if they are there.
  Address address = 0;
  uint64_t last_launch = 0;

 private:
  friend class Memory;

  const std::shared_ptr<Memory> memory_;
  size_t index_ = 0;  // Among the blocks that have an address.
};

// One job's memory on a card. It takes large slabs from the driver and divides them. All work is in
// one queue, so what is returned can be handed out again at once. Thread-safe.
class Memory {
 public:
  Memory(Card& card, int64_t limit) : card_(card), limit_(limit) {}
  // The calling thread must not hold the card.
  ~Memory();

  // What the job has, and what it could still get.
  int64_t Capacity(const Card::Hold& hold);

  // Returns zero if there is no room.
  Address Take(const Card::Hold& hold, int64_t bytes);
  void Return(Address address, int64_t bytes);

  // Gives the block an address, and returns false if there is no room.
  bool Place(const Card::Hold& hold, Block& block);
  void Displace(Block& block);
  // Displaces the blocks that the host has too, except those of one launch.
  void DisplaceSaved(uint64_t spared_launch);
  // None of the blocks is destroyed during the call.
  void WithPlacedBlocks(absl::FunctionRef<void(std::span<Block* const>)> use);

 private:
  Address Carve(int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Grow(const Card::Hold& hold, int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void MergeSpares() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void FreeEmptySlabs(const Card::Hold& hold) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AddSpare(Address address, int64_t bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Remove(Block& block) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int64_t CountAvailable(const Card::Hold& hold) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Card& card_;
  const int64_t limit_;
  absl::Mutex mutex_;
  std::map<Address, plan::ArenaLayout> slabs_ ABSL_GUARDED_BY(mutex_);
  int64_t slab_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // What has been returned, by its size. The next step or lane will ask for the same sizes.
  absl::flat_hash_map<int64_t, std::vector<Address>> spares_ ABSL_GUARDED_BY(mutex_);
  int64_t spare_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<Block*> placed_ ABSL_GUARDED_BY(mutex_);
};

// cuBLAS picks its kernel by the alignment of its operands too, so every value gets the same.
inline int64_t Aligned(int64_t bytes) {
  constexpr int64_t kAlignment = 256;
  return std::max((bytes + kAlignment - 1) / kAlignment, int64_t{1}) * kAlignment;
}

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_MEMORY_H_

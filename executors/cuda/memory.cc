#include "executors/cuda/memory.h"

#include <algorithm>
#include <iterator>
#include <typeinfo>
#include <utility>

#include "base/error.h"

namespace tributary::cuda {
namespace {

constexpr int64_t kSmallestSlab = 2 << 20, kLargestSlab = 1 << 30;

}  // namespace

Block::Block(std::shared_ptr<Memory> memory, const TensorSpec& spec, Tensor constant)
    : dtype(spec.dtype),
      size(spec.size()),
      is_constant(constant.defined()),
      saved(std::move(constant)),
      memory_(std::move(memory)) {}

Block::~Block() { memory_->Displace(*this); }

Tensor Block::Allocate(std::shared_ptr<Memory> memory, const TensorSpec& spec) {
  return Tensor::OfKind(spec, std::make_shared<Block>(std::move(memory), spec, Tensor()));
}

Tensor Block::Adopt(std::shared_ptr<Memory> memory, const Tensor& dense) {
  return Tensor::OfKind(dense.spec(),
                        std::make_shared<Block>(std::move(memory), dense.spec(), dense));
}

// To other code a kind never changes. Where a block's elements are is no concern of that code.
Block* Block::Of(const Tensor& x) {
  const TensorKind* const kind = x.defined() ? x.kind() : nullptr;
  if (kind == nullptr || typeid(*kind) != typeid(Block)) return nullptr;
  return const_cast<Block*>(static_cast<const Block*>(kind));
}

// A card that has failed frees nothing, and its job has already said why.
Memory::~Memory() {
  Catch(kFailed, [this] {
    const Card::Hold hold(card_);
    for (const auto& [address, slab] : slabs_) hold.stream().Free(address);
  }).IgnoreError();
}

// The driver needs some memory for itself, as when it loads a kernel.
int64_t Memory::CountAvailable(const Card::Hold& hold) const {
  const int64_t reserve = std::min<int64_t>(card_.info().memory / 16, 512 << 20);
  return std::clamp<int64_t>(hold.stream().CountFreeBytes() - reserve, 0, limit_ - slab_bytes_);
}

int64_t Memory::Capacity(const Card::Hold& hold) {
  const absl::MutexLock lock(mutex_);
  return slab_bytes_ + CountAvailable(hold);
}

Address Memory::Carve(int64_t bytes) {
  for (auto& [address, slab] : slabs_) {
    if (slab.HasGap(bytes)) return address + slab.Take(bytes);
  }
  return 0;
}

bool Memory::Grow(const Card::Hold& hold, int64_t bytes) {
  const int64_t wanted = std::max(bytes, std::clamp(slab_bytes_, kSmallestSlab, kLargestSlab));
  const int64_t size = std::min(wanted, CountAvailable(hold));
  const Address address = size < bytes ? 0 : hold.stream().TryAllocate(size);
  if (address == 0) return false;
  plan::ArenaLayout& slab = slabs_[address];
  slab.Return(slab.Take(size), size);
  slab_bytes_ += size;
  return true;
}

void Memory::MergeSpares() {
  for (const auto& [bytes, addresses] : std::exchange(spares_, {})) {
    for (const Address address : addresses) {
      auto& [first, slab] = *std::prev(slabs_.upper_bound(address));
      slab.Return(address - first, bytes);
    }
  }
  spare_bytes_ = 0;
}

void Memory::FreeEmptySlabs(const Card::Hold& hold) {
  std::erase_if(slabs_, [&](const auto& entry) {
    mutex_.AssertHeld();
    const auto& [address, slab] = entry;
    if (!slab.HasGap(slab.size())) return false;
    hold.stream().Free(address);
    slab_bytes_ -= static_cast<int64_t>(slab.size());
    return true;
  });
}

Address Memory::Take(const Card::Hold& hold, int64_t bytes) {
  bytes = Aligned(bytes);
  const absl::MutexLock lock(mutex_);
  if (const auto same = spares_.find(bytes); same != spares_.end() && !same->second.empty()) {
    const Address address = same->second.back();
    same->second.pop_back();
    spare_bytes_ -= bytes;
    return address;
  }
  if (const Address address = Carve(bytes); address != 0) return address;
  // Spares of other sizes are kept only while they are the smaller part of the job's memory.
  if (2 * spare_bytes_ < slab_bytes_ && Grow(hold, bytes)) return Carve(bytes);
  MergeSpares();
  if (const Address address = Carve(bytes); address != 0) return address;
  FreeEmptySlabs(hold);
  return Grow(hold, bytes) ? Carve(bytes) : 0;
}

void Memory::AddSpare(Address address, int64_t bytes) {
  spares_[Aligned(bytes)].push_back(address);
  spare_bytes_ += Aligned(bytes);
}

void Memory::Return(Address address, int64_t bytes) {
  const absl::MutexLock lock(mutex_);
  AddSpare(address, bytes);
}

bool Memory::Place(const Card::Hold& hold, Block& block) {
  const Address address = Take(hold, block.bytes());
  if (address == 0) return false;
  const absl::MutexLock lock(mutex_);
  block.address = address;
  block.index_ = placed_.size();
  placed_.push_back(&block);
  return true;
}

void Memory::Remove(Block& block) {
  AddSpare(std::exchange(block.address, 0), block.bytes());
  placed_.back()->index_ = block.index_;
  placed_[block.index_] = placed_.back();
  placed_.pop_back();
}

void Memory::Displace(Block& block) {
  const absl::MutexLock lock(mutex_);
  if (block.address != 0) Remove(block);
}

void Memory::DisplaceSaved(uint64_t spared_launch) {
  const absl::MutexLock lock(mutex_);
  for (size_t i = placed_.size(); i-- > 0;) {
    Block& block = *placed_[i];
    if (block.saved.defined() && block.last_launch != spared_launch) Remove(block);
  }
}

void Memory::WithPlacedBlocks(absl::FunctionRef<void(std::span<Block* const>)> use) {
  const absl::MutexLock lock(mutex_);
  use(placed_);
}

}  // namespace tributary::cuda

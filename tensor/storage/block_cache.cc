#include "tensor/storage/block_cache.h"

#include <malloc.h>

#include <array>
#include <bit>
#include <map>
#include <memory>
#include <new>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "base/huge_pages.h"

namespace tributary {
namespace {

constexpr std::align_val_t kAlignment{kBlockAlignment};
constexpr size_t kLargestCached = size_t{16} << 20;
// A block this large that its thread has no room for is kept for the others.
constexpr size_t kLeastShared = size_t{4} << 20;
constexpr size_t kMaxCachedBytes = size_t{48} << 20;

struct SizeClass {
  size_t index;
  size_t bytes;
};

// Four classes for each power of two, so at most a fifth of a block is wasted.
constexpr SizeClass ClassOf(size_t bytes) {
  if (bytes <= kBlockAlignment) return {0, kBlockAlignment};
  const int shift = std::bit_width(bytes - 1) - 3;
  const size_t steps = ((bytes - 1) >> shift) + 1;
  return {4 * shift + steps, steps << shift};
}

// The block is aligned here, and the allocation's address stands before it. glibc's aligned
// allocation needs a gap larger than the block, so it never reuses the place of an equal one.
void* NewBlock(size_t bytes) {
  size_t room = bytes + kBlockAlignment - sizeof(void*);
  auto** const allocation = static_cast<void**>(::operator new(bytes + kBlockAlignment));
  void* block = static_cast<void*>(allocation + 1);
  std::align(kBlockAlignment, bytes, block, room);
  static_cast<void**>(block)[-1] = static_cast<void*>(allocation);
  AskForHugePages(block, bytes);
  return block;
}

void DeleteBlock(void* block) { ::operator delete(static_cast<void**>(block)[-1]); }

struct FreeListNode {
  FreeListNode* next;
};

// Trivially destructible, so that tensors may still be freed while their thread ends.
struct Cache {
  std::array<FreeListNode*, ClassOf(kLargestCached).index + 1> lists;
  size_t bytes;
  // Adding kMaxCachedBytes to this makes the cache count as full.
  size_t reserved;
};
constinit thread_local Cache cache{};

void DrainCache() {
  for (FreeListNode*& list : cache.lists) {
    while (list != nullptr) DeleteBlock(std::exchange(list, list->next));
  }
  cache.bytes = 0;
}

struct DrainAtThreadExit {
  ~DrainAtThreadExit() {
    DrainCache();
    cache.reserved += kMaxCachedBytes;
  }
};

// Blocks too large for a thread's cache, which the system would clear again on each use. All are
// given back before a new one is taken, so there are never more than were once in use together.
class LargeBlocks {
 public:
  static LargeBlocks& Get() {
    static auto* const blocks = new LargeBlocks;
    return *blocks;
  }

  void* Take(size_t bytes) {
    const absl::MutexLock lock(mutex_);
    if (const auto found = idle_.find(bytes); found != idle_.end()) {
      bytes_ -= bytes;
      return idle_.extract(found).mapped();
    }
    DeleteIdle();
    return NewBlock(bytes);
  }

  void Release() {
    const absl::MutexLock lock(mutex_);
    DeleteIdle();
  }

  void Return(void* block, size_t bytes) {
    const absl::MutexLock lock(mutex_);
    if (bytes_ + bytes > kMaxIdleBytes) return DeleteBlock(block);
    idle_.emplace(bytes, block);
    bytes_ += bytes;
  }

 private:
  static constexpr size_t kMaxIdleBytes = size_t{512} << 20;

  void DeleteIdle() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (const auto& [size, block] : std::exchange(idle_, {})) DeleteBlock(block);
    bytes_ = 0;
  }

  absl::Mutex mutex_;
  std::multimap<size_t, void*> idle_ ABSL_GUARDED_BY(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace

void* AllocateBlock(size_t bytes) {
  if (!kReusesBlocks) return ::operator new(bytes, kAlignment);
  if (bytes > kLargestCached) return LargeBlocks::Get().Take(bytes);
  const SizeClass size = ClassOf(bytes);
  FreeListNode*& list = cache.lists[size.index];
  if (list == nullptr)
    return size.bytes < kLeastShared ? NewBlock(size.bytes) : LargeBlocks::Get().Take(size.bytes);
  cache.bytes -= size.bytes;
  return std::exchange(list, list->next);
}

void FreeBlock(void* block, size_t bytes) {
  if (!kReusesBlocks) return ::operator delete(block, kAlignment);
  if (bytes > kLargestCached) return LargeBlocks::Get().Return(block, bytes);
  const SizeClass size = ClassOf(bytes);
  if (cache.reserved + cache.bytes + size.bytes > kMaxCachedBytes)
    return size.bytes < kLeastShared ? DeleteBlock(block)
                                     : LargeBlocks::Get().Return(block, size.bytes);
  thread_local const DrainAtThreadExit drain;
  cache.bytes += size.bytes;
  cache.lists[size.index] = new (block) FreeListNode{cache.lists[size.index]};
}

WithoutBlockCache::WithoutBlockCache() { cache.reserved += kMaxCachedBytes; }
WithoutBlockCache::~WithoutBlockCache() { cache.reserved -= kMaxCachedBytes; }

void ReleaseIdleMemory() {
  DrainCache();
  LargeBlocks::Get().Release();
  malloc_trim(0);
}

}  // namespace tributary

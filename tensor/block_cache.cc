#include "tensor/block_cache.h"

#include <array>
#include <bit>
#include <new>
#include <utility>

namespace tributary {
namespace {

constexpr std::align_val_t kAlignment{kBlockAlignment};
#ifdef __SANITIZE_ADDRESS__
// It can guard only what it sees allocated and freed.
constexpr size_t kLargestCached = 0;
#else
constexpr size_t kLargestCached = size_t{16} << 20;
#endif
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

struct FreeListNode {
  FreeListNode* next;
};

// Trivially destructible, so that tensors may still be freed while their thread ends.
struct Cache {
  std::array<FreeListNode*, ClassOf(kLargestCached).index + 1> lists;
  size_t bytes;
};
constinit thread_local Cache cache{};

struct DrainAtThreadExit {
  ~DrainAtThreadExit() {
    for (FreeListNode*& list : cache.lists) {
      while (list != nullptr) ::operator delete(std::exchange(list, list->next), kAlignment);
    }
    cache.bytes = kMaxCachedBytes;
  }
};

}  // namespace

void* AllocateBlock(size_t bytes) {
  if (bytes > kLargestCached) return ::operator new(bytes, kAlignment);
  const SizeClass size = ClassOf(bytes);
  FreeListNode*& list = cache.lists[size.index];
  if (list == nullptr) return ::operator new(size.bytes, kAlignment);
  cache.bytes -= size.bytes;
  return std::exchange(list, list->next);
}

void FreeBlock(void* block, size_t bytes) {
  const SizeClass size = ClassOf(bytes);
  if (bytes > kLargestCached || cache.bytes + size.bytes > kMaxCachedBytes) {
    return ::operator delete(block, kAlignment);
  }
  thread_local const DrainAtThreadExit drain;
  cache.bytes += size.bytes;
  cache.lists[size.index] = new (block) FreeListNode{cache.lists[size.index]};
}

}  // namespace tributary

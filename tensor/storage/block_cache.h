#ifndef TRIBUTARY_TENSOR_STORAGE_BLOCK_CACHE_H_
#define TRIBUTARY_TENSOR_STORAGE_BLOCK_CACHE_H_

#include <cstddef>

namespace tributary {

// Memory for tensors, aligned for any vector instruction. Each thread keeps a bounded amount of
// what it frees, so a loop that makes the same sizes again never reaches the system's allocator.
// A block may be freed on any thread, with the size that it was asked for.
void* AllocateBlock(size_t bytes);
void FreeBlock(void* block, size_t bytes);

// While it lives, its thread keeps nothing of what it frees. It is for the threads of a library,
// which outlast every job and would never use the blocks again.
class WithoutBlockCache {
 public:
  WithoutBlockCache();
  WithoutBlockCache(const WithoutBlockCache&) = delete;
  ~WithoutBlockCache();
};

// Gives the system the memory that this thread keeps, and all that no thread is using or keeping.
void ReleaseIdleMemory();

inline constexpr size_t kBlockAlignment = 64;

// A sanitizer can guard only what it sees allocated and freed.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kReusesBlocks = false;
#else
inline constexpr bool kReusesBlocks = true;
#endif

// `bytes`, rounded up to a multiple of the alignment.
constexpr size_t AlignUp(size_t bytes) {
  return (bytes + kBlockAlignment - 1) / kBlockAlignment * kBlockAlignment;
}

// The same memory for standard containers and shared pointers.
template <typename T>
struct BlockAllocator {
  using value_type = T;

  BlockAllocator() = default;
  template <typename U>
  explicit BlockAllocator(const BlockAllocator<U>& /*other*/) {}

  T* allocate(size_t count) { return static_cast<T*>(AllocateBlock(count * sizeof(T))); }
  void deallocate(T* block, size_t count) { FreeBlock(block, count * sizeof(T)); }
  bool operator==(const BlockAllocator&) const = default;
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_STORAGE_BLOCK_CACHE_H_

#ifndef TRIBUTARY_BASE_HUGE_PAGES_H_
#define TRIBUTARY_BASE_HUGE_PAGES_H_

#include <sys/mman.h>

#include <cstddef>
#include <memory>

namespace tributary {

// Touching a large block for the first time costs a fault for each page, so this asks for huge
// ones.
inline void AskForHugePages(void* block, size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  if (std::align(kHugePage, kHugePage, block, bytes) != nullptr)
    madvise(block, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace tributary

#endif  // TRIBUTARY_BASE_HUGE_PAGES_H_

#ifndef TRIBUTARY_EXECUTORS_PLAN_ARENA_LAYOUT_H_
#define TRIBUTARY_EXECUTORS_PLAN_ARENA_LAYOUT_H_

#include <cstddef>
#include <map>
#include <set>
#include <utility>

namespace tributary::plan {

// Hands out places in a buffer that grows as needed. A place goes into the smallest gap that holds
// it, and gaps that touch become one.
class ArenaLayout {
 public:
  size_t Take(size_t bytes);
  void Return(size_t offset, size_t bytes);
  // Whether Take would find a place without growing the buffer.
  bool HasGap(size_t bytes) const { return !by_size_.empty() && by_size_.rbegin()->first >= bytes; }
  size_t size() const { return size_; }

 private:
  using Gaps = std::map<size_t, size_t>;  // The size at each offset.

  void AddGap(size_t offset, size_t bytes);
  void RemoveGap(Gaps::iterator gap);

  Gaps gaps_;
  std::set<std::pair<size_t, size_t>> by_size_;  // Each gap's size and offset.
  size_t size_ = 0;
};

}  // namespace tributary::plan

#endif  // TRIBUTARY_EXECUTORS_PLAN_ARENA_LAYOUT_H_

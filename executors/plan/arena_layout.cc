#include "executors/plan/arena_layout.h"

#include <iterator>

namespace tributary::plan {

size_t ArenaLayout::Take(size_t bytes) {
  if (bytes == 0) return 0;
  if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
    const auto [room, offset] = *fit;
    RemoveGap(gaps_.find(offset));
    if (room > bytes) AddGap(offset + bytes, room - bytes);
    return offset;
  }
  if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
    size_ = gaps_.rbegin()->first;
    RemoveGap(std::prev(gaps_.end()));
  }
  return std::exchange(size_, size_ + bytes);
}

void ArenaLayout::Return(size_t offset, size_t bytes) {
  if (bytes == 0) return;
  if (const auto next = gaps_.find(offset + bytes); next != gaps_.end()) {
    bytes += next->second;
    RemoveGap(next);
  }
  if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
    if (--before; before->first + before->second == offset) {
      offset = before->first;
      bytes += before->second;
      RemoveGap(before);
    }
  }
  AddGap(offset, bytes);
}

void ArenaLayout::AddGap(size_t offset, size_t bytes) {
  gaps_.emplace(offset, bytes);
  by_size_.emplace(bytes, offset);
}

void ArenaLayout::RemoveGap(Gaps::iterator gap) {
  by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

}  // namespace tributary::plan

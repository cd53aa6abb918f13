#include "executors/local/pairwise_fold.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tributary {

bool PairwiseFold::IsNeededFor(const ir::Type& total) {
  return std::ranges::any_of(ir::Leaves(total), [](const ir::Type& leaf) {
    return leaf.is_tensor() && leaf.spec().dtype == DType::kFloat32;
  });
}

void PairwiseFold::MergeLastTwo(Merge merge) {
  Run right = std::move(runs_.back());
  runs_.pop_back();
  Value& left = runs_.back().total;
  std::ranges::move(right.total, std::back_inserter(left));
  left = merge(std::exchange(left, {}), right.first);
}

// The runs are like the ones of a binary counter, and a merge is like a carry.
void PairwiseFold::Add(Value total, Merge merge) {
  runs_.push_back({std::move(total), blocks_++});
  for (int64_t rest = blocks_; rest % 2 == 0; rest /= 2) MergeLastTwo(merge);
}

Value PairwiseFold::Finish(Value last, Merge merge) {
  runs_.push_back({std::move(last), blocks_++});
  while (runs_.size() > 1) MergeLastTwo(merge);
  return std::move(runs_.back().total);
}

}  // namespace tributary

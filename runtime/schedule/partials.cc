#include "runtime/schedule/partials.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tributary {

Partials::Partials(const LocalFunction& merge, std::vector<Value> captures, const ir::Type& merged,
                   const Context& context)
    : merge_(merge),
      captures_(std::move(captures)),
      context_(context),
      block_size_(PairwiseFold::IsNeededFor(merged) ? PairwiseFold::kSubrounds : INT64_MAX) {}

Value Partials::Merge(Value both, int slice) const {
  for (const Value& capture : captures_) Append(both, capture);
  Context context = context_;
  context.merge = slice;
  return merge_.Call(std::move(both), context);
}

void Partials::Add(int slice, Value partial) {
  if (count_++ % block_size_ != 0) {
    std::ranges::move(partial, std::back_inserter(block_));
    block_ = Merge(std::exchange(block_, {}), slice);
    return;
  }
  if (count_ > 1) {
    blocks_.Add(std::move(block_), [this](Value both, int64_t block) {
      return Merge(std::move(both), first_slices_[block]);
    });
  }
  first_slices_.push_back(slice);
  block_ = std::move(partial);
}

Value Partials::Finish() {
  return blocks_.Finish(std::move(block_), [this](Value both, int64_t block) {
    return Merge(std::move(both), first_slices_[block]);
  });
}

}  // namespace tributary

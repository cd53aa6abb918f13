#include "runtime/schedule/partials.h"

#include <functional>
#include <utility>

namespace tributary {

Value Partials::Merge(Value left, Value right, int64_t first) const {
  return code_.Merge(std::move(left), std::move(right), first, context_, captures_);
}

void Partials::Add(const Slice& slices, Value partial) {
  const int64_t first = closes_gaps_ ? added_++ : slices.index;
  tree_.Add({first, first + slices.count - 1, std::move(partial)},
            std::bind_front(&Partials::Merge, this));
}

Value Partials::Finish() {
  tree_.End(std::bind_front(&Partials::Merge, this));
  return std::move(tree_.Take()[0].value);
}

}  // namespace tributary

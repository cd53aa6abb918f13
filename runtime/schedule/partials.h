#ifndef TRIBUTARY_RUNTIME_SCHEDULE_PARTIALS_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_PARTIALS_H_

#include <cstdint>
#include <vector>

#include "executors/context.h"
#include "executors/cpu/local_function.h"
#include "executors/local/pairwise_fold.h"

namespace tributary {

// Merges the partials of one stage at the server, as they come in slice order. Its methods throw an
// Error. `merge` and `context` must outlive it.
class Partials {
 public:
  // `captures` has a value for each variable that `merge` captures, and `merged` is the type of its
  // result.
  Partials(const LocalFunction& merge, std::vector<Value> captures, const ir::Type& merged,
           const Context& context);

  void Add(int slice, Value partial);
  Value Finish();

 private:
  // `slice` is the first slice in the second operand. It gives each merge its own random draws.
  Value Merge(Value both, int slice) const;

  const LocalFunction& merge_;
  const std::vector<Value> captures_;
  const Context& context_;
  const int64_t block_size_;
  PairwiseFold blocks_;
  std::vector<int> first_slices_;  // By block.
  Value block_;
  int64_t count_ = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_PARTIALS_H_

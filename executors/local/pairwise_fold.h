#ifndef TRIBUTARY_EXECUTORS_LOCAL_PAIRWISE_FOLD_H_
#define TRIBUTARY_EXECUTORS_LOCAL_PAIRWISE_FOLD_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ir/type.h"
#include "executors/value.h"

namespace tributary {

// Merges the totals of consecutive blocks in pairs, then those in pairs, and so on. A float32 total
// that takes in one term after another drifts by a percent over a million terms. In short blocks
// that are merged this way, it stays within a millionth. The operands of a merge are always
// neighbours, with the earlier on the left, and it holds one total for each doubling of the blocks.
class PairwiseFold {
 public:
  // A block is this many clients within a subround, and this many subrounds at the server.
  static constexpr int64_t kClients = 16;
  static constexpr int64_t kSubrounds = 32;

  // Whether a total of this type needs pairwise merging. Any other total is exact, or has digits to
  // spare.
  static bool IsNeededFor(const ir::Type& total);

  // It gets the leaves of both totals, and the number of the first block of the second.
  using Merge = absl::FunctionRef<Value(Value both, int64_t block)>;

  // Adds the total of a block that is not the last.
  void Add(Value total, Merge merge);
  // Returns the total of all blocks.
  Value Finish(Value last, Merge merge);

 private:
  void MergeLastTwo(Merge merge);

  struct Run {
    Value total;
    int64_t first;
  };
  std::vector<Run> runs_;
  int64_t blocks_ = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_PAIRWISE_FOLD_H_

#ifndef TRIBUTARY_RUNTIME_SCHEDULE_PARTIALS_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_PARTIALS_H_

#include <cstdint>
#include <vector>

#include "executors/executable.h"
#include "executors/merge_tree.h"
#include "runtime/schedule/dispatcher.h"

namespace tributary {

// Merges the partials of one stage at the server, as they come in slice order. Its methods throw an
// Error. `code` and `context` must outlive it.
class Partials {
 public:
  // `captures` has a value for each variable that the merge captures. `closes_gaps` is as in the
  // Dispatcher.
  Partials(const ExecutableStage& code, std::vector<Value> captures, const Context& context,
           bool closes_gaps)
      : code_(code), captures_(std::move(captures)), context_(context), closes_gaps_(closes_gaps) {}

  // `slices` must be a node of the tree.
  void Add(const Slice& slices, Value partial);
  Value Finish();

 private:
  Value Merge(Value left, Value right, int64_t first) const;

  const ExecutableStage& code_;
  const std::vector<Value> captures_;
  const Context& context_;
  const bool closes_gaps_;
  MergeTree<Value> tree_;
  int64_t added_ = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_PARTIALS_H_

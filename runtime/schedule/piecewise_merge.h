#ifndef TRIBUTARY_RUNTIME_SCHEDULE_PIECEWISE_MERGE_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_PIECEWISE_MERGE_H_

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "executors/executor.h"
#include "runtime/schedule/dispatcher.h"

namespace tributary {

// The result of some slices, whose large sums are still at their worker.
struct HeldPart {
  Slice slices;
  SubroundResult result;
  std::function<FuturePtr<Value>(size_t piece)> fetch;
};

// Merges all of a stage's partials while they arrive, and returns the same bits as Partials would.
// It fetches one piece of the large sums from every part, merges those, and goes on to the next
// piece. So the server holds the result and `window` bytes, however many workers there are, and all
// their links are busy at once.
//
// A site that is lost or refuses meanwhile is removed from `parts`, if the call can do without it.
absl::StatusOr<Value> MergePiecewise(Dispatcher& dispatcher, const LargeSums& sums,
                                     const Context& context, int64_t window,
                                     std::vector<HeldPart>& parts);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_PIECEWISE_MERGE_H_

#include "runtime/schedule/mergeable_driver.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/status_macros.h"

namespace tributary {
namespace {

// How many partials may be on their way while one is merged. Each has to be asked for, so with too
// few a stage takes a round trip for every few slices.
size_t CountPrefetched(const ir::Type& partial) {
  constexpr int64_t kBytes = 16 << 20, kMost = 64, kOfUnknownSize = 2;
  const std::optional<int64_t> bytes = ir::StaticBytes(partial);
  return bytes ? std::clamp<int64_t>(kBytes / std::max<int64_t>(*bytes, 1), 1, kMost)
               : kOfUnknownSize;
}

}  // namespace

absl::Status RunMergeableStage(Dispatcher& dispatcher, const ir::Type& partial,
                               MakeSubround make_subround, ConsumeSubround consume) {
  const auto start = [&](int stage,
                         const Slice& slice) -> absl::StatusOr<FuturePtr<SubroundResult>> {
    TRIB_ASSIGN_OR_RETURN(SubroundRequest request, make_subround(stage, slice));
    return slice.worker->executor->Start(std::move(request));
  };
  return dispatcher.RunInOrder<SubroundResult>(start, consume, CountPrefetched(partial));
}

}  // namespace tributary

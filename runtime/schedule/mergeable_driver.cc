#include "runtime/schedule/mergeable_driver.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "executors/state_file.h"
#include "runtime/schedule/piecewise_merge.h"

namespace tributary {
namespace {

// A request for many slices has all their clients' own values in memory at once.
constexpr int64_t kMostBytesOfClients = 256 << 20;

// How many bytes of partials may be on their way at once. Each has to be asked for, so this is what
// a fast link carries in a round trip, as far as the job's memory allows.
int64_t WindowBytes(absl::Duration round_trip, const MemoryBudget* memory) {
  constexpr double kLinkBytesPerSecond = 2.5e9;
  constexpr int64_t kLeast = 16 << 20, kMost = 1 << 30, kShareOfMemory = 8;
  const auto of_link =
      static_cast<int64_t>(absl::ToDoubleSeconds(round_trip) * kLinkBytesPerSecond);
  return std::min(std::clamp(of_link, kLeast, kMost),
                  memory != nullptr ? memory->limit() / kShareOfMemory : kMost);
}

size_t CountPrefetched(const ExecutableStage& code, int64_t window) {
  constexpr int64_t kLeastBytes = 64 << 10, kOfUnknownSize = 2;
  const std::optional<int64_t> bytes =
      ir::StaticBytes(code.up_to_merge.outputs()[0].type().member());
  return bytes ? std::max<int64_t>(window / std::max(*bytes, kLeastBytes), 1) : kOfUnknownSize;
}

bool JoinsSlices(const Dispatcher& dispatcher, const MergeableStage& stage) {
  const int64_t clients = std::max<int64_t>(std::ssize(dispatcher.workers().cohort), 1);
  return stage.code.merges_anywhere && !dispatcher.closes_gaps() &&
         stage.bytes_of_client.value_or(INT64_MAX) <= kMostBytesOfClients / clients;
}

absl::Status ConsumeMerged(std::vector<HeldPart> parts, Value total, ConsumeSubround consume) {
  for (HeldPart& part : parts) {
    SubroundResult& result = part.result;
    if (!std::exchange(result.is_searched, true) && HasNan(result.partial))
      result.first_with_nan = 0;
    result.partial.clear();
  }
  parts.back().result.partial = std::move(total);
  for (HeldPart& part : parts) TRIB_RETURN_IF_ERROR(consume(part.slices, std::move(part.result)));
  return absl::OkStatus();
}

}  // namespace

absl::Status RunMergeableStage(Dispatcher& dispatcher, const MergeableStage& stage,
                               MakeSubround make_subround, ConsumeSubround consume) {
  const std::optional<absl::Duration> round_trip = dispatcher.RoundTrip();
  const int64_t window =
      WindowBytes(round_trip.value_or(absl::ZeroDuration()), stage.context.job.memory.get());
  const Dispatcher::Pace pace{round_trip ? CountPrefetched(stage.code, window) : 0,
                              round_trip && JoinsSlices(dispatcher, stage)};
  // A worker of a pool would otherwise hold a partial for each of its slices. A check of the
  // numerics has to see each merge whole.
  const bool holds_sums = round_trip && stage.code.large_sums &&
                          (pace.joins_slices || dispatcher.is_at_sites()) &&
                          !stage.context.job.check_numerics;

  const auto start = [&](int of, const Slice& slices) -> absl::StatusOr<FuturePtr<RangeResult>> {
    RangeRequest range{.slices = dispatcher.slices(),
                       .holds_sums = holds_sums && of == dispatcher.stage()};
    for (int i = slices.index; i < slices.index + slices.count; ++i) {
      TRIB_ASSIGN_OR_RETURN(range.subrounds.emplace_back(),
                            make_subround(of, dispatcher.RangeOf(i)));
    }
    return slices.worker->executor->Start(std::move(range));
  };
  std::vector<HeldPart> held;
  const auto take = [&](const Slice& slices, RangeResult range) -> absl::Status {
    int first = slices.index;
    for (size_t i = 0; i < range.parts.size(); ++i) {
      SubroundResult& part = range.parts[i];
      const Slice node = dispatcher.RangeOf(first, part.subrounds);
      first += part.subrounds;
      if (holds_sums) {
        held.push_back({node, std::move(part), std::bind_front(range.fetch, i)});
        continue;
      }
      TRIB_RETURN_IF_ERROR(consume(node, std::move(part)));
    }
    return absl::OkStatus();
  };
  TRIB_RETURN_IF_ERROR(dispatcher.RunInOrder<RangeResult>(start, take, pace));
  if (!holds_sums) return absl::OkStatus();
  TRIB_ASSIGN_OR_RETURN(
      Value total, MergePiecewise(dispatcher, *stage.code.large_sums, stage.context, window, held));
  return ConsumeMerged(std::move(held), std::move(total), consume);
}

}  // namespace tributary

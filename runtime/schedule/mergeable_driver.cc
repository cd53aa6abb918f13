#include "runtime/schedule/mergeable_driver.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "executors/state_file.h"
#include "runtime/schedule/piecewise_merge.h"

namespace tributary {
namespace {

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

// A worker that merges holds, and may return, a partial for each level of the tree on either side.
int64_t MostParts(int slices) { return 2 * std::bit_width(static_cast<unsigned>(slices)); }

// A request for many slices has all their clients' own values in memory at once.
bool JoinsSlices(const Dispatcher& dispatcher, const MergeableStage& stage,
                 const Dispatcher::Remotes& remotes, int64_t partial_bytes) {
  constexpr int64_t kMostOwnBytes = 256 << 20;
  if (!stage.code.merges_anywhere || dispatcher.closes_gaps()) return false;
  const MemoryBudget* const memory = stage.context.job.memory.get();
  const int64_t held = stage.code.large_sums ? stage.code.large_sums->bytes() : 0;
  if (memory != nullptr &&
      partial_bytes - held > memory->limit() / 2 / MostParts(dispatcher.slices()))
    return false;
  return stage.count_own_bytes().value_or(INT64_MAX) <=
         std::min(kMostOwnBytes, remotes.spare_bytes);
}

Dispatcher::Pace PaceOf(const Dispatcher& dispatcher, const MergeableStage& stage,
                        const Dispatcher::Remotes& remotes, int64_t window) {
  constexpr int64_t kLeastBytes = 64 << 10;
  if (remotes.count == 0) return {.prefetched = 0};
  const std::optional<int64_t> bytes =
      ir::StaticBytes(stage.code.up_to_merge.outputs()[0].type().member());
  if (!bytes) return {.prefetched = 2};
  const bool joins = JoinsSlices(dispatcher, stage, remotes, *bytes);
  const int each = dispatcher.slices() / remotes.count;
  const int64_t parts = joins ? std::clamp<int64_t>(each, 1, MostParts(std::max(each, 1))) : 1;
  const int64_t replies = window / parts / std::max(*bytes, kLeastBytes);
  return {static_cast<size_t>(std::max<int64_t>(replies, 1)), joins};
}

absl::Status NoteAll(std::vector<HeldPart> parts, ConsumeSubround note) {
  for (HeldPart& part : parts) {
    SubroundResult& result = part.result;
    if (!std::exchange(result.is_searched, true) && HasNan(result.partial))
      result.first_with_nan = 0;
    TRIB_RETURN_IF_ERROR(note(part.slices, std::move(result)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<Value>> RunMergeableStage(Dispatcher& dispatcher,
                                                       const MergeableStage& stage,
                                                       MakeSubround make_subround,
                                                       ConsumeSubround consume,
                                                       ConsumeSubround note) {
  const Dispatcher::Remotes remotes = dispatcher.Survey();
  const int64_t window = WindowBytes(remotes.round_trip, stage.context.job.memory.get());
  const Dispatcher::Pace pace = PaceOf(dispatcher, stage, remotes, window);
  // A worker of a pool would otherwise hold a partial for each of its slices. A check of the
  // numerics has to see each merge whole.
  const bool holds_sums = remotes.count > 0 && stage.code.large_sums &&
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
  if (!holds_sums) return std::nullopt;
  TRIB_ASSIGN_OR_RETURN(
      Value total, MergePiecewise(dispatcher, *stage.code.large_sums, stage.context, window, held));
  TRIB_RETURN_IF_ERROR(NoteAll(std::move(held), note));
  return total;
}

}  // namespace tributary

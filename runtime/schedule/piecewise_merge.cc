#include "runtime/schedule/piecewise_merge.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "executors/merge_tree.h"
#include "executors/state_file.h"
#include "tensor/core_functions.h"
#include "tensor/storage/block_cache.h"

namespace tributary {
namespace {

// One try with a fixed set of parts. Its methods throw an Error.
class Attempt {
 public:
  Attempt(const Dispatcher& dispatcher, const LargeSums& sums, int64_t window,
          std::vector<HeldPart>& parts)
      : dispatcher_(dispatcher),
        sums_(sums),
        depth_(std::max<int64_t>(window / LargeSums::kPieceBytes, 2)),
        parts_(parts) {}

  // The worker whose piece did not come.
  const FleetMember* culprit() const { return culprit_; }

  absl::StatusOr<Value> Run(const Context& context) {
    Value merged = MergeRest(context);
    for (size_t leaf = 0; leaf < merged.size(); ++leaf) {
      if (sums_.Has(leaf)) merged[leaf].tensor = Tensor::Allocate(sums_.SpecOf(leaf));
    }
    // Other threads allocate the pieces, so this one would only hoard them.
    const WithoutBlockCache uncached;
    for (const LargeSums::Piece& piece : sums_.pieces()) {
      TRIB_ASSIGN_OR_RETURN(const Value vectors, MergePiece(piece));
      for (size_t i = 0; i < piece.size(); ++i) {
        Tensor& array = merged[piece[i].leaf].tensor;
        std::ranges::copy(vectors[i].tensor.bytes(),
                          array.mutable_data<char>() + piece[i].begin * Width(array.dtype()));
      }
    }
    return merged;
  }

 private:
  MergeTree<Value>::Node NodeOf(size_t part, Value value) const {
    const Slice& slices = parts_[part].slices;
    const int64_t first = dispatcher_.closes_gaps() ? static_cast<int64_t>(part) : slices.index;
    return {first, first + slices.count - 1, std::move(value)};
  }

  // This also finds out what each merge does with each large sum.
  Value MergeRest(Context context) {
    const auto merge = [&](Value left, Value right, int64_t first) {
      context.merge = first;
      LargeSums::Merged merged = sums_.MergeRest(std::move(left), std::move(right), context);
      outcomes_.push_back(std::move(merged.outcomes));
      return std::move(merged.rest);
    };
    MergeTree<Value> tree;
    for (size_t i = 0; i < parts_.size(); ++i) tree.Add(NodeOf(i, parts_[i].result.partial), merge);
    tree.End(merge);
    return std::move(tree.Take()[0].value);
  }

  absl::StatusOr<Value> MergePiece(const LargeSums::Piece& piece) {
    auto outcomes = outcomes_.begin();
    const auto merge = [&](Value left, Value right, int64_t /*first*/) {
      for (size_t i = 0; i < piece.size(); ++i) {
        const LargeSums::Outcome outcome = (*outcomes)[piece[i].leaf];
        if (outcome == LargeSums::Outcome::kRight) left[i] = std::move(right[i]);
        if (outcome == LargeSums::Outcome::kSum)
          left[i].tensor = Add(left[i].tensor, right[i].tensor);
      }
      ++outcomes;
      return left;
    };
    MergeTree<Value> tree;
    for (size_t i = 0; i < parts_.size(); ++i) {
      TRIB_ASSIGN_OR_RETURN(Value vectors, Receive(parts_[i]));
      SubroundResult& result = parts_[i].result;
      if (!result.is_searched && HasNan(vectors)) result.first_with_nan = 0;
      tree.Add(NodeOf(i, std::move(vectors)), merge);
    }
    tree.End(merge);
    return std::move(tree.Take()[0].value);
  }

  // Pieces are asked for in the order in which they are merged.
  absl::StatusOr<Value> Receive(const HeldPart& part) {
    for (; fetched_ < parts_.size() * sums_.pieces().size() && fetching_.size() < depth_;
         ++fetched_)
      fetching_.push_back(parts_[fetched_ % parts_.size()].fetch(fetched_ / parts_.size()));
    const FuturePtr<Value> next = std::move(fetching_.front());
    fetching_.pop_front();
    const absl::Status status =
        dispatcher_.AwaitOne({part.slices.worker, next.get()},
                             dispatcher_.workers().clock.TimeNow(), "a request for its partial");
    if (status.ok()) return next->Take();
    culprit_ = part.slices.worker;
    return status;
  }

  const Dispatcher& dispatcher_;
  const LargeSums& sums_;
  const size_t depth_;
  std::vector<HeldPart>& parts_;
  std::vector<std::vector<LargeSums::Outcome>> outcomes_;  // In the order of the merges.
  std::deque<FuturePtr<Value>> fetching_;
  size_t fetched_ = 0;
  const FleetMember* culprit_ = nullptr;
};

}  // namespace

absl::StatusOr<Value> MergePiecewise(Dispatcher& dispatcher, const LargeSums& sums,
                                     const Context& context, int64_t window,
                                     std::vector<HeldPart>& parts) {
  while (true) {
    Attempt attempt(dispatcher, sums, window, parts);
    absl::StatusOr<Value> merged;
    TRIB_RETURN_IF_ERROR(Catch(kFailed, [&] { merged = attempt.Run(context); }));
    if (!absl::IsUnavailable(merged.status()) && merged.status().code() != kRefused) return merged;
    const FleetMember& lost = *attempt.culprit();
    dispatcher.Dismiss(lost, merged.status());
    // No part has been consumed yet, so the site can still drop out as a whole.
    dispatcher.BeginStage(dispatcher.stage());
    TRIB_RETURN_IF_ERROR(dispatcher.DropSite(lost, merged.status()));
    std::erase_if(parts, [&lost](const HeldPart& part) { return part.slices.worker == &lost; });
  }
}

}  // namespace tributary

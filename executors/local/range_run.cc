#include "executors/local/range_run.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>

#include "absl/time/clock.h"
#include "base/status_macros.h"
#include "executors/state_file.h"

namespace tributary {
namespace {

// How many subrounds may have started and not be merged, for each thread.
constexpr int kWindow = 3;
constexpr absl::Duration kReportInterval = absl::Milliseconds(50);

// Adds all of `right` but its partial.
void AppendRest(SubroundResult& left, SubroundResult& right) {
  for (size_t i = 0; i < left.released.size(); ++i)
    std::ranges::move(right.released[i], std::back_inserter(left.released[i]));
  std::ranges::move(right.states, std::back_inserter(left.states));
  privacy::AddInParallel(left.spent, right.spent);
  if (!left.first_with_nan && right.first_with_nan)
    left.first_with_nan = left.subrounds + *right.first_with_nan;
  left.subrounds += right.subrounds;
}

}  // namespace

RangeRun::RangeRun(Work work, Observers observers)
    : work_(std::move(work)),
      observers_(std::move(observers)),
      start_(absl::Now()),
      tree_(work_.first),
      results_(work_.subrounds),
      end_(work_.subrounds),
      last_report_(start_) {}

std::vector<ThreadPool::Task> RangeRun::Begin() {
  const absl::MutexLock lock(mutex_);
  return TakeTasks();
}

std::vector<ThreadPool::Task> RangeRun::TakeTasks() {
  std::vector<ThreadPool::Task> tasks;
  const int limit = std::min({end_, finished_ + work_.threads, merged_ + kWindow * work_.threads});
  for (; started_ < limit && !has_failed_; ++started_)
    tasks.emplace_back([self = shared_from_this(), index = started_] { self->Run(index); });
  return tasks;
}

void RangeRun::Run(int index) {
  absl::StatusOr<SubroundResult> result = work_.run(index);
  if (result.ok() && work_.subrounds > 1) {
    result->is_searched = true;
    if (HasNan(result->partial)) result->first_with_nan = 0;
  }
  absl::ReleasableMutexLock lock(mutex_);
  has_failed_ |= !result.ok();
  results_[index] = std::move(result);
  if (++finished_ < end_ && absl::Now() - last_report_ > kReportInterval) Report();
  const bool merges = !std::exchange(is_merging_, true);
  std::vector<ThreadPool::Task> tasks = merges ? std::vector<ThreadPool::Task>() : TakeTasks();
  lock.Release();
  if (merges) MergeWhatIsReady();
  if (!tasks.empty()) work_.launch(std::move(tasks));
}

void RangeRun::MergeWhatIsReady() {
  while (true) {
    absl::ReleasableMutexLock lock(mutex_);
    const int index = merged_;
    std::optional<absl::StatusOr<SubroundResult>> next = std::exchange(results_[index], {});
    is_merging_ = next.has_value();
    merged_ += is_merging_;
    // Shorten keeps a subround that has started, and the one after this starts here at the latest.
    std::vector<ThreadPool::Task> tasks = TakeTasks();
    const bool is_last = merged_ == end_;
    lock.Release();
    if (!tasks.empty()) work_.launch(std::move(tasks));
    if (!next) return;
    const absl::Status status =
        next->ok() ? Add(index, **std::move(next), is_last) : next->status();
    if (!status.ok()) return observers_.done(status);
    if (is_last) break;
  }
  RangeResult result;
  for (auto& node : tree_.Take()) result.parts.push_back(std::move(node.value));
  observers_.done(std::move(result));
}

absl::Status RangeRun::Add(int index, SubroundResult result, bool is_last) {
  absl::Status status;
  const auto merge = [&](SubroundResult left, SubroundResult right, int64_t first) {
    if (!status.ok()) return left;
    absl::StatusOr<Value> both =
        work_.merge(std::move(left.partial), std::move(right.partial), first);
    status = both.status();
    left.partial = std::move(both).value_or(Value());
    AppendRest(left, right);
    return left;
  };
  const int64_t slice = int64_t{work_.first} + index;
  tree_.Add({slice, slice, std::move(result)}, merge);
  if (is_last && slice + 1 == work_.slices) tree_.End(merge);
  return status;
}

// The new end is rounded up, so that both sides are left with few nodes of the tree.
void RangeRun::Shorten() {
  const absl::MutexLock lock(mutex_);
  const int half = (end_ - started_ + 1) / 2;
  if (half == 0 || started_ == merged_ || has_failed_) return;
  const int64_t step = std::bit_floor(static_cast<unsigned>(half));
  const int64_t slice = (int64_t{work_.first} + end_ - half + step - 1) / step * step;
  const auto end = static_cast<int>(slice - work_.first);
  const absl::Duration each = (absl::Now() - start_) / std::max(finished_, work_.threads);
  if (end >= end_ || each * (end_ - end) < work_.least_saving) return;
  end_ = end;
  Report();
}

void RangeRun::Report() {
  last_report_ = absl::Now();
  if (observers_.progress) observers_.progress({finished_, work_.subrounds - end_});
}

}  // namespace tributary

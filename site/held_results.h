#ifndef TRIBUTARY_SITE_HELD_RESULTS_H_
#define TRIBUTARY_SITE_HELD_RESULTS_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "executors/large_sums.h"
#include "proto/worker.pb.h"
#include "transport/inbox.h"
#include "transport/outbox.h"
#include "transport/requests.h"

namespace tributary {

// The replies to one invocation's requests on a worker. Each is sent once it is both computed and
// pulled. Thread-safe.
class HeldResults {
 public:
  explicit HeldResults(std::shared_ptr<Outbox<v1::FromWorker>> outbox)
      : outbox_(std::move(outbox)) {}

  void Put(Envelope<v1::FromWorker> result) {
    const absl::MutexLock lock(mutex_);
    const uint64_t request = result.message.reply().request();
    Held& held = held_[request];
    if (!held.is_pulled) {
      v1::FromWorker notice;
      notice.set_job(result.message.job());
      notice.set_computed(request);
      outbox_->Send(std::move(notice));
    }
    held.result = std::move(result);
    SendIfDue(request);
  }

  void Pull(uint64_t request) {
    const absl::MutexLock lock(mutex_);
    held_[request].is_pulled = true;
    SendIfDue(request);
  }

  // Keeps the partials of a range's parts, for their large sums.
  void KeepSums(uint64_t request, const LargeSums& sums, std::vector<Value> partials) {
    const absl::MutexLock lock(mutex_);
    sums_[request] = {&sums, std::move(partials)};
  }

  struct Piece {
    Payload payload;
    bool is_repeated;  // Whether it or a later piece of its part has been cut before.
  };
  // Returns nothing unless that piece is kept.
  std::optional<Piece> CutPiece(const v1::ToWorker::FetchPiece& wanted) {
    const absl::MutexLock lock(mutex_);
    const auto found = sums_.find(wanted.range());
    if (found == sums_.end()) return std::nullopt;
    auto& [sums, partials, pieces_cut] = found->second;
    if (wanted.part() >= partials.size() || wanted.piece() >= sums->pieces().size())
      return std::nullopt;
    uint32_t& cut = pieces_cut[wanted.part()];
    Piece piece{.is_repeated = wanted.piece() < cut};
    cut = std::max(cut, wanted.piece() + 1);
    AppendValue(LargeSums::Cut(partials[wanted.part()], sums->pieces()[wanted.piece()]),
                TypeOfPiece(*sums, wanted.piece()), piece.payload);
    return piece;
  }

  void DropSums() {
    const absl::MutexLock lock(mutex_);
    sums_.clear();
  }

  // How many requests are still being worked on.
  std::atomic<int> running = 0;
  // Why those are being stopped, if they are.
  std::atomic<bool> is_abandoned = false;
  std::atomic<bool> is_overdue = false;

 private:
  struct Held {
    std::optional<Envelope<v1::FromWorker>> result;
    bool is_pulled = false;
  };

  struct Sums {
    const LargeSums* layout;
    std::vector<Value> partials;
    std::map<uint32_t, uint32_t> pieces_cut;  // By part.
  };

  void SendIfDue(uint64_t request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Held& held = held_[request];
    if (!held.result || !held.is_pulled) return;
    outbox_->Send(std::move(held.result->message), held.result->payload);
    held_.erase(request);
  }

  const std::shared_ptr<Outbox<v1::FromWorker>> outbox_;
  absl::Mutex mutex_;
  // Both are by request.
  std::map<uint64_t, Held> held_ ABSL_GUARDED_BY(mutex_);
  std::map<uint64_t, Sums> sums_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tributary

#endif  // TRIBUTARY_SITE_HELD_RESULTS_H_

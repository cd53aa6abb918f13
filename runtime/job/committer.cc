#include "runtime/job/committer.h"

#include <pthread.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/time/clock.h"
#include "base/error.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "tensor/storage/block_cache.h"

namespace tributary {
namespace {

// A commit waits for the disk several times, so commits start at most this often unless someone is
// waiting for one.
constexpr absl::Duration kInterval = absl::Milliseconds(50);
constexpr size_t kMostRounds = 128;
constexpr size_t kMostSharedBytes = 4 << 20;
constexpr size_t kMostMessageBytes = 16 << 20;

bool IsBest(const Checkpoint& checkpoint) {
  return checkpoint.best && checkpoint.best->round == checkpoint.round;
}

// Whether a later commit can stand for this round too. A folder keeps the best state, and the
// earlier states of an asynchronous simulation, from their own commits.
bool CanShare(const Committer::Round& round) {
  size_t bytes = round.state.size() + round.line.size();
  for (const StoredClient& client : round.clients) bytes += client.state.size();
  return bytes <= kMostSharedBytes && !IsBest(round.checkpoint) &&
         round.checkpoint.earlier_states.empty();
}

}  // namespace

Committer::Committer(RunFolder& folder, Show show)
    : folder_(folder),
      show_(std::move(show)),
      best_sha256_(folder.checkpoint().value_or(Checkpoint()).best_sha256) {}

Committer::~Committer() {
  const absl::MutexLock lock(mutex_);
  is_stopping_ = true;
}

absl::Status Committer::Add(Round round) {
  const bool can_share = CanShare(round);
  if (!can_share) TRIB_RETURN_IF_ERROR(AwaitAll());
  const auto has_room = [this] {
    return messages_.empty() &&
           (waiting_.empty() || (waiting_.size() < kMostRounds && CanShare(waiting_.back())));
  };
  const absl::MutexLock lock(mutex_);
  ++hurrying_;
  mutex_.Await(absl::Condition(&has_room));
  --hurrying_;
  if (!waiting_.empty()) waiting_.back().state.Clear();
  if (status_.ok()) waiting_.push_back(std::move(round));
  return status_;
}

absl::Status Committer::AwaitAll() {
  const auto is_idle = [this] { return waiting_.empty() && !is_writing_; };
  const absl::MutexLock lock(mutex_);
  ++hurrying_;
  mutex_.Await(absl::Condition(&is_idle));
  --hurrying_;
  return status_;
}

void Committer::ShowInTurn(const std::function<void(const std::string&)>& show,
                           const std::string& text) {
  const auto has_room = [this] { return message_bytes_ < kMostMessageBytes; };
  absl::ReleasableMutexLock lock(mutex_, absl::Condition(&has_room));
  if (waiting_.empty() && !is_writing_) {
    lock.Release();
    return show(text);
  }
  message_bytes_ += text.size() + sizeof(messages_[0]);
  messages_.emplace_back([show, text] { show(text); });
}

void Committer::ShowMessages() {
  while (waiting_.empty() && !messages_.empty()) {
    const std::vector<std::function<void()>> messages = std::exchange(messages_, {});
    message_bytes_ = 0;
    mutex_.unlock();
    for (const std::function<void()>& show : messages) show();
    mutex_.lock();
  }
}

void Committer::Work() {
  pthread_setname_np(pthread_self(), "checkpoints");
  const WithoutBlockCache uncached;
  const auto has_work = [this] { return is_stopping_ || !waiting_.empty(); };
  const auto is_urgent = [this] { return is_stopping_ || hurrying_ > 0 || !messages_.empty(); };
  const absl::MutexLock lock(mutex_);
  for (absl::Time next = absl::InfinitePast();;) {
    mutex_.Await(absl::Condition(&has_work));
    if (waiting_.empty()) return;
    mutex_.AwaitWithDeadline(absl::Condition(&is_urgent), next);
    next = absl::Now() + kInterval;
    std::vector<Round> rounds = std::exchange(waiting_, {});
    is_writing_ = true;
    mutex_.unlock();
    absl::Status status;
    status.Update(Catch(kFailed, [&] { status = Commit(std::move(rounds)); }));
    mutex_.lock();
    status_.Update(status);
    if (!status.ok()) waiting_.clear();
    ShowMessages();
    is_writing_ = false;
  }
}

absl::Status Committer::Commit(std::vector<Round> rounds) {
  std::vector<StoredClient> clients;
  std::vector<RoundLine> lines;
  for (Round& round : rounds) {
    std::ranges::move(round.clients, std::back_inserter(clients));
    if (!round.line.empty()) lines.push_back({round.checkpoint.round, std::move(round.line)});
  }
  Checkpoint& checkpoint = rounds.back().checkpoint;
  const absl::Cord& state = rounds.back().state;
  if (checkpoint.state_sha256.empty() && !state.empty()) checkpoint.state_sha256 = Sha256(state);
  if (IsBest(checkpoint)) best_sha256_ = checkpoint.state_sha256;
  checkpoint.best_sha256 = best_sha256_;
  const absl::Status status = folder_.Commit(std::move(checkpoint), state, clients, lines);
  if (!status.ok()) return Failed(status.message());
  for (const RoundLine& line : lines) {
    if (show_) TRIB_RETURN_IF_ERROR(show_(line.text));
  }
  return absl::OkStatus();
}

}  // namespace tributary

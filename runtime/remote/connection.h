#ifndef TRIBUTARY_RUNTIME_REMOTE_CONNECTION_H_
#define TRIBUTARY_RUNTIME_REMOTE_CONNECTION_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "executors/pending.h"
#include "proto/worker.pb.h"
#include "runtime/remote/registry.h"
#include "secure/switchboard.h"
#include "transport/heartbeat.h"
#include "transport/inbox.h"
#include "transport/outbox.h"

namespace tributary {

// The server's end of one worker's stream. It hands each reply to whoever expects it, and drops
// one that is late or repeated. Thread-safe.
class Connection final : public WorkerConnection, public std::enable_shared_from_this<Connection> {
 public:
  struct Expected {
    uint64_t max_bytes = 0;
    // Where the records of a party or a dealer go, and which member has sent them.
    std::weak_ptr<Switchboard> switchboard;
    int member = 0;
    std::atomic<bool> is_computed = false;
    // These two are as the worker's Progress has said, and never fall.
    std::atomic<int> finished = 0;
    std::atomic<int> given_up = 0;
    std::atomic<bool> awaits_approval = false;
    Pending<Envelope<v1::FromWorker>> reply;
  };

  // `start_write` is as for an Outbox. `hang_up` is not called after Lose.
  Connection(const v1::FromWorker::Hello& hello,
             std::function<void(const v1::ToWorker*)> start_write, std::function<void()> hang_up);

  const WorkerInfo& info() const override { return info_; }
  bool is_leaving() const override { return is_leaving_; }
  std::unique_ptr<Executor> OpenJob(const JobSetup& setup,
                                    std::shared_ptr<SentBlocks> sent) override;

  // These three are as in an Outbox.
  void Send(v1::ToWorker message, const Payload& payload = {});
  void SendWithNext(v1::ToWorker message, const Payload& payload = {});
  void OnWritten(bool is_ok) { outbox_.OnWritten(is_ok); }

  // Returns the job's number on this connection. `setup` must live until it is removed.
  uint64_t AddJob(const JobSetup& setup);
  void RemoveJob(uint64_t job);
  // How long ago the worker last asked for a part of one of the job's assets.
  absl::Duration SinceAssetRequest(uint64_t job) const;
  // Makes room for the reply to `request`, or to OpenJob if that is 0.
  std::shared_ptr<Expected> Expect(uint64_t job, uint64_t request, uint64_t max_bytes,
                                   const SwitchboardPort& port = {});
  void StopExpecting(uint64_t job, uint64_t request);
  bool IsExpecting(uint64_t job) const;

  // Sends a ping, and returns its number for HasAnswered.
  uint64_t Ping();
  bool HasAnswered(uint64_t ping) const { return last_pong_ >= ping; }
  absl::Duration silence() const;
  absl::Duration stall() const;
  // The shortest time that a ping has taken, or zero.
  absl::Duration round_trip() const;

  // Whoever reads the stream keeps this up to date.
  Heartbeat& heartbeat() { return heartbeat_; }

  // Ends the stream, so that the reading stops.
  void HangUp(std::string_view cause);
  // Returns the first cause that HangUp was given, or an empty string.
  std::string cause_of_end() const;

  // Whoever reads the stream calls Receive with each message, and Lose once when it has ended. Lose
  // calls `then` when the last write has ended too.
  void Receive(v1::FromWorker message);
  void Lose(std::function<void()> then);

 private:
  struct Job {
    const JobSetup* setup;
    absl::Time last_asset_request = absl::InfinitePast();
    std::map<uint64_t, std::shared_ptr<Expected>> expected;
  };

  Expected* Find(uint64_t job, uint64_t request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Deliver(Envelope<v1::FromWorker> envelope) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void NotePong(uint64_t ping) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SendAsset(uint64_t job, const Assets& assets, const v1::FromWorker::WantAsset& wanted);
  absl::Status Lost() const;

  const WorkerInfo info_;
  const std::function<void()> hang_up_;
  Outbox<v1::ToWorker> outbox_;
  std::atomic<bool> is_leaving_ = false;
  std::atomic<uint64_t> last_pong_ = 0;
  Heartbeat heartbeat_;
  mutable absl::Mutex mutex_;
  std::string cause_of_end_ ABSL_GUARDED_BY(mutex_);
  Inbox<v1::FromWorker> inbox_ ABSL_GUARDED_BY(mutex_);
  absl::Time last_heard_ ABSL_GUARDED_BY(mutex_);
  absl::Time last_chunk_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  uint64_t last_ping_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Time last_ping_time_ ABSL_GUARDED_BY(mutex_);
  std::optional<absl::Duration> round_trip_ ABSL_GUARDED_BY(mutex_);
  std::map<uint64_t, Job> jobs_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_job_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_lost_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_REMOTE_CONNECTION_H_

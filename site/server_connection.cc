#include "site/server_connection.h"

#include <atomic>
#include <map>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/metrics.h"
#include "compiler/encoding.h"
#include "grpcpp/grpcpp.h"
#include "proto/worker.grpc.pb.h"
#include "site/dealer_job.h"
#include "transport/heartbeat.h"
#include "transport/messages.h"

namespace tributary {
namespace {

constexpr metrics::Metric kConnected{"connected", "1 while this worker is connected to its server"};
// How often a worker that drains looks whether it may go.
constexpr absl::Duration kTick = absl::Milliseconds(100);
// An idle worker that stops gives the server this long to hear of that, and to hang up.
constexpr absl::Duration kFarewell = absl::Seconds(1);

// gRPC calls the reactions on its own threads, and OnReadDone for one message at a time.
class ServerConnection final : public grpc::ClientBidiReactor<v1::FromWorker, v1::ToWorker> {
 public:
  ServerConnection(const Uplink& uplink, Workplace& workplace, WorkerJobs& ending)
      : uplink_(uplink), workplace_(workplace), ending_(ending) {}

  ConnectionEnd Run(const std::stop_token& stop) {
    const auto stub = v1::Workers::NewStub(uplink_.channel());
    stub->async()->Connect(&context_, this);
    // Jobs write from their own threads, so the call must last until the outbox is closed.
    AddHold();
    outbox_->Send(Hello());
    Read();
    StartCall();
    const absl::Cleanup unwind = [this] {
      if (!AwaitEnd(absl::ZeroDuration())) context_.TryCancel();
      AwaitEnd(absl::InfiniteDuration());
      while (!jobs_.empty()) Close(jobs_.begin()->first);
    };
    absl::Status cause = Watch(stop);
    cause.Update(fault_);
    cause.Update(uplink_.Explain(status_));
    return {cause, is_welcomed_};
  }

 private:
  void Read() {
    heartbeat_.BeginRead();
    StartRead(&incoming_);
  }

  void OnReadDone(bool is_ok) override {
    heartbeat_.EndRead();
    if (is_ok) fault_ = Catch(kFailed, [this] { Receive(); });
    if (is_ok && fault_.ok()) return Read();
    if (is_ok) context_.TryCancel();
    outbox_->Close([this] {
      // A message that does not parse ends the reading, and leaves the call open.
      StartWritesDone();
      RemoveHold();
    });
  }

  void OnWriteDone(bool is_ok) override { outbox_->OnWritten(is_ok); }

  void OnDone(const grpc::Status& status) override {
    const absl::MutexLock lock(mutex_);
    status_ = status;
    has_ended_ = true;
  }

  // Returns whether the call has ended. A stop cuts the wait short.
  bool AwaitEnd(absl::Duration limit, const std::stop_token& stop = {}) {
    bool is_stopped = false;
    const std::stop_callback wake(stop, [&] {
      const absl::MutexLock lock(mutex_);
      is_stopped = true;
    });
    const auto has_news = [&] { return has_ended_ || is_stopped; };
    const absl::MutexLock lock(mutex_);
    mutex_.AwaitWithTimeout(absl::Condition(&has_news), limit);
    return has_ended_;
  }

  void Receive() {
    const auto allow = [this](const v1::ToWorker& message) -> Allowance {
      if (message.has_open_job()) return {kMaxProgramBytes};
      const auto job = jobs_.find(message.job());
      return job == jobs_.end() ? Allowance() : job->second->Allow(message);
    };
    inbox_.Add(std::exchange(incoming_, {}), allow,
               [this](Envelope<v1::ToWorker> envelope) { Handle(std::move(envelope)); });
  }

  v1::FromWorker Hello() const {
    const WorkerOptions& options = workplace_.options;
    v1::FromWorker message;
    v1::FromWorker::Hello& hello = *message.mutable_hello();
    hello.set_protocol_version(kProtocolVersion);
    hello.set_name(options.name);
    hello.set_pool(options.pool);
    hello.set_dealer(options.dealer);
    hello.set_threads(options.threads);
    hello.set_device(options.device.kind());
    hello.set_has_policy(options.policy.has_value());
    for (const std::string& name : options.catalog.names()) hello.add_datasets(name);
    return message;
  }

  void Handle(Envelope<v1::ToWorker> envelope) {
    const v1::ToWorker& message = envelope.message;
    const uint64_t number = message.job();
    const auto job = jobs_.find(number);
    if (message.has_welcome()) {
      is_welcomed_ = true;
      NoteConnected(true);
      Log().Info("connected to ", workplace_.options.server.address, " as ",
                 workplace_.options.name);
    } else if (message.has_ping()) {
      Pong(message.ping());
    } else if (workplace_.options.dealer) {
      Deal(std::move(envelope.message));
    } else if (job == jobs_.end()) {
      if (!message.has_open_job()) return;
      jobs_[number] = std::make_unique<WorkerJob>(workplace_, outbox_, std::move(envelope));
      ++open_jobs_;
    } else if (message.has_close_job()) {
      Close(number);
    } else {
      job->second->Post(std::move(envelope));
    }
  }

  void Deal(v1::ToWorker message) {
    const uint64_t number = message.job();
    if (message.has_deal()) deals_.try_emplace(number, workplace_.options, outbox_, number);
    if (message.has_close_job()) deals_.erase(number);
    if (const auto job = deals_.find(number); job != deals_.end())
      job->second.Handle(std::move(message));
    open_jobs_ = static_cast<int>(deals_.size());
  }

  void Close(uint64_t number) {
    std::erase_if(ending_, [](const auto& job) { return job->has_ended(); });
    ending_.emplace_back(std::move(jobs_.extract(number).mapped()))->Close();
    --open_jobs_;
  }

  // The server closes each job at the end of its current call, once it knows that we are leaving.
  // Returns the fault of the server's for which it has ended the connection, if any.
  absl::Status Watch(const std::stop_token& stop) {
    absl::Status fault;
    absl::Time next_heartbeat = absl::Now() + Heartbeat::kInterval;
    std::optional<absl::Time> leaving_since;
    while (!(leaving_since ? AwaitEnd(kTick) : AwaitEnd(Uplink::kCheckInterval, stop))) {
      const absl::Time now = absl::Now();
      if (stop.stop_requested() && !leaving_since) {
        leaving_since = now;
        Leave();
      }
      const absl::Duration drain = workplace_.options.drain;
      const absl::Duration patience = open_jobs_ == 0 ? std::min(drain, kFarewell) : drain;
      if (leaving_since && now >= *leaving_since + patience) context_.TryCancel();
      if (is_welcomed_ && now > next_heartbeat) {
        next_heartbeat = now + Heartbeat::kInterval;
        Pong(0);
      }
      fault.Update(CheckServer());
      if (!fault.ok()) context_.TryCancel();
    }
    return fault;
  }

  void Leave() {
    if (!is_welcomed_) return context_.TryCancel();
    Log().Info("draining");
    v1::FromWorker leaving;
    leaving.mutable_leaving();
    outbox_->Send(std::move(leaving));
  }

  absl::Status CheckServer() const {
    if (!heartbeat_.HasStopped()) return uplink_.CheckServer();
    return absl::UnavailableError("it sent nothing for " +
                                  absl::FormatDuration(Heartbeat::kLongestSilence));
  }

  void Pong(uint64_t ping) {
    v1::FromWorker pong;
    pong.set_pong(ping);
    outbox_->Send(std::move(pong));
  }

  const Uplink& uplink_;
  Workplace& workplace_;
  WorkerJobs& ending_;
  grpc::ClientContext context_;
  const std::shared_ptr<Outbox<v1::FromWorker>> outbox_ = std::make_shared<Outbox<v1::FromWorker>>(
      [this](const v1::FromWorker* message) { StartWrite(message); });
  // Only the reactions use these, until the call has ended.
  v1::ToWorker incoming_;
  Inbox<v1::ToWorker> inbox_;
  std::map<uint64_t, std::unique_ptr<WorkerJob>> jobs_;
  std::map<uint64_t, DealerJob> deals_;
  absl::Status fault_;
  grpc::Status status_;

  std::atomic<int> open_jobs_ = 0;
  std::atomic<bool> is_welcomed_ = false;
  Heartbeat heartbeat_;
  absl::Mutex mutex_;
  bool has_ended_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace

ConnectionEnd ServeConnection(const Uplink& uplink, Workplace& workplace, WorkerJobs& ending,
                              const std::stop_token& stop) {
  return ServerConnection(uplink, workplace, ending).Run(stop);
}

void NoteConnected(bool is_connected) { metrics::Set(kConnected, is_connected ? 1 : 0); }

}  // namespace tributary

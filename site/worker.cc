#include "site/worker.h"

#include <map>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "base/backoff.h"
#include "base/error.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "compiler/encoding.h"
#include "grpcpp/grpcpp.h"
#include "proto/worker.grpc.pb.h"
#include "secure/identity/credentials.h"
#include "site/dealer_job.h"
#include "site/policy.h"
#include "site/steward_desk.h"
#include "site/worker_job.h"
#include "transport/heartbeat.h"
#include "transport/messages.h"

namespace tributary {
namespace {

constexpr metrics::Metric kConnected{"connected", "1 while this worker is connected to its server"};
constexpr absl::Duration kTick = absl::Milliseconds(50);
// An idle worker that stops gives the server this long to hear of that, and to hang up.
constexpr absl::Duration kFarewell = absl::Seconds(1);

using Jobs = std::vector<std::unique_ptr<WorkerJob>>;

// The worker's end of one connection to the server.
class ServerConnection {
 public:
  // Jobs that are closed go to `ending`, so that no one waits for their last kernel.
  ServerConnection(const Uplink& uplink, Workplace& workplace, Jobs& ending)
      : uplink_(uplink), workplace_(workplace), ending_(ending) {}

  bool is_welcomed() const { return is_welcomed_; }

  // Returns why the connection has ended.
  absl::Status Run(const std::atomic<bool>& stop) {
    absl::Status cause;
    std::jthread watcher([&] { cause = Watch(stop); });
    // Otherwise an exception would wait for ever on the watcher.
    const absl::Cleanup unwind = [this] {
      if (ended_.HasBeenNotified()) return;
      ended_.Notify();
      context_.TryCancel();
    };
    stream_ = v1::Workers::NewStub(uplink_.channel())->Connect(&context_);
    outbox_->Send(Hello());
    Inbox<v1::ToWorker> inbox;
    const auto limit = [this](const v1::ToWorker& message) -> uint64_t {
      if (message.has_open_job()) return kMaxProgramBytes;
      if (message.has_asset_part()) return kAssetPartBytes;
      const auto job = jobs_.find(message.job());
      return job == jobs_.end() ? 0 : job->second->memory_limit();
    };
    for (v1::ToWorker message; heartbeat_.Read(*stream_, message);) {
      if (auto envelope = inbox.Add(std::exchange(message, {}), limit))
        Handle(*std::move(envelope));
    }
    ended_.Notify();
    watcher.join();
    while (!jobs_.empty()) Close(jobs_.begin()->first);
    deals_.clear();
    outbox_->Close();
    // A message that does not parse ends the reading, and leaves the call open.
    stream_->WritesDone();
    cause.Update(uplink_.Explain(stream_->Finish()));
    return cause;
  }

 private:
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
      metrics::Set(kConnected, 1);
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
  absl::Status Watch(const std::atomic<bool>& stop) {
    absl::Time next_heartbeat = absl::Now() + Heartbeat::kInterval;
    absl::Time leaving_since = absl::InfiniteFuture();
    absl::Time next_check = absl::Now() + Uplink::kCheckInterval;
    while (!ended_.WaitForNotificationWithTimeout(kTick)) {
      const absl::Time now = absl::Now();
      if (stop && is_welcomed_ && leaving_since == absl::InfiniteFuture()) {
        Log().Info("draining");
        leaving_since = now;
        v1::FromWorker leaving;
        leaving.mutable_leaving();
        outbox_->Send(std::move(leaving));
      }
      const absl::Duration drain = workplace_.options.drain;
      const absl::Duration patience = open_jobs_ == 0 ? std::min(drain, kFarewell) : drain;
      if (stop && (!is_welcomed_ || now >= leaving_since + patience)) context_.TryCancel();
      if (is_welcomed_ && now > next_heartbeat) {
        next_heartbeat = now + Heartbeat::kInterval;
        Pong(0);
      }
      if (now < next_check) continue;
      next_check = now + Uplink::kCheckInterval;
      if (absl::Status fault = CheckServer(); !fault.ok()) {
        context_.TryCancel();
        return fault;
      }
    }
    return absl::OkStatus();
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
  Jobs& ending_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::FromWorker, v1::ToWorker>> stream_;
  const std::shared_ptr<Outbox<v1::FromWorker>> outbox_ = std::make_shared<Outbox<v1::FromWorker>>(
      [this](const v1::FromWorker& message) { return stream_->Write(message); });
  std::map<uint64_t, std::unique_ptr<WorkerJob>> jobs_;
  std::map<uint64_t, DealerJob> deals_;
  std::atomic<int> open_jobs_ = 0;
  std::atomic<bool> is_welcomed_ = false;
  Heartbeat heartbeat_;
  absl::Notification ended_;
};

// gRPC has only the name of the code for a stream that the server has cancelled.
std::string_view CauseOf(const absl::Status& end) {
  const bool is_plain = end.message().empty() || absl::EqualsIgnoreCase(end.message(), "cancelled");
  return is_plain ? "it ended the connection, and its log says why" : end.message();
}

absl::Status CheckPolicy(const WorkerOptions& options) {
  if (!options.policy) {
    Log().Warning(
        "this site is unrestricted: it runs any program, and returns whatever that asks for");
    return absl::OkStatus();
  }
  TRIB_ASSIGN_OR_RETURN(const Policy policy, options.policy->Read());
  TRIB_RETURN_IF_ERROR(policy.CheckFits(options.catalog.names(), options.state.has_value()));
  if (!options.policy->file) Log().Info("this site has the default policy");
  if (options.state) return absl::OkStatus();
  Log().Warning("without ", Option("state"),
                options.policy->file
                    ? " there is no audit log, and a restart forgets what was released"
                    : " no job can be approved, so this site refuses them all");
  return absl::OkStatus();
}

// The analyst is not told what is wrong with a site's files, so the steward should find out now.
absl::StatusOr<std::unique_ptr<SiteFolder>> OpenSite(const WorkerOptions& options) {
  TRIB_RETURN_IF_ERROR(CheckPolicy(options));
  const std::vector<std::string> datasets = options.catalog.names();
  for (const std::string& name : datasets) TRIB_RETURN_IF_ERROR(options.catalog.Check(name));
  TRIB_ASSIGN_OR_RETURN(std::unique_ptr<SiteFolder> folder, SiteFolder::Open(options.state));
  if (options.state) {
    const WorkerNote note{options.policy.value_or(PolicySource()).file, datasets};
    TRIB_RETURN_IF_ERROR(note.Write(*options.state));
  }
  return folder;
}

void WarnOfPool(const Catalog& catalog) {
  Log().Warning("a pool has no policy: it runs any program, and returns whatever that asks for");
  for (const std::string& name : catalog.names()) {
    if (const absl::Status found = catalog.FindFiles(name); !found.ok())
      Log().Warning(found.message());
  }
}

}  // namespace

absl::Status RunWorker(const WorkerOptions& options, const std::atomic<bool>& stop) {
  Workplace workplace{options, CoreTurns(options.threads)};
  if (options.pool) {
    WarnOfPool(options.catalog);
  } else if (!options.dealer) {
    TRIB_ASSIGN_OR_RETURN(workplace.site, OpenSite(options));
  }
  Jobs ending;
  Backoff backoff;
  std::string reported;
  for (bool was_welcomed = false; !stop;) {
    metrics::Set(kConnected, 0);
    const absl::StatusOr<Uplink> uplink = Uplink::Dial(options.server);
    absl::Status status = uplink.status();
    if (uplink.ok()) {
      ServerConnection connection(*uplink, workplace, ending);
      status = connection.Run(stop);
      if (connection.is_welcomed()) {
        was_welcomed = true;
        backoff = {};
        reported.clear();
        if (!stop) Log().Info("lost the server at ", options.server.address, ": ", CauseOf(status));
        status = absl::OkStatus();
      }
    }
    // A lapsed certificate can be renewed. So a worker waits for the server's, and for its own once
    // it has been let in.
    if (status.code() == kRefused && !SaysServerExpired(status) &&
        (!was_welcomed || IsRevocationError(status)))
      return Annotate(status, "worker " + options.name + " cannot join");
    if (!status.ok() && !stop && std::exchange(reported, status.message()) != reported)
      Log().Info("waiting for the server at ", options.server.address, ": ", reported);
    for (const absl::Time next = absl::Now() + backoff.Next(); !stop && absl::Now() < next;)
      absl::SleepFor(std::min(kTick, next - absl::Now()));
  }
  Log().Info("stopped");
  return absl::OkStatus();
}

}  // namespace tributary

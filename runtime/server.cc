#include "runtime/server.h"

#include <chrono>
#include <thread>
#include <utility>

#include "absl/synchronization/notification.h"
#include "base/error.h"
#include "base/log.h"
#include "base/status_macros.h"
#include "compiler/encoding.h"
#include "executors/remote_executor.h"
#include "executors/wire/link.h"
#include "executors/wire/transport.h"
#include "grpcpp/grpcpp.h"
#include "proto/jobs.grpc.pb.h"
#include "runtime/job.h"
#include "runtime/job_encoding.h"

namespace tributary {
namespace {

using Stream = grpc::ServerReaderWriter<v1::JobEvent, v1::JobRequest>;

JobEvents EventsTo(Outbox<v1::JobEvent>& outbox, bool wants_state, std::atomic<int64_t>& dropped) {
  const auto send = [&outbox](const auto& fill, absl::Cord payload = {}) {
    v1::JobEvent event;
    fill(event);
    outbox.AwaitRoom();
    outbox.Send(std::move(event), std::move(payload));
    return absl::OkStatus();
  };
  JobEvents events{
      .result =
          [send](const std::string& line) {
            return send([](auto& event) { event.mutable_result(); }, absl::Cord(line));
          },
      // This runs on the thread that reads a worker's stream, which other jobs need too.
      .print =
          [&outbox, &dropped](const std::string& line) {
            v1::JobEvent event;
            event.set_print(line);
            dropped += !outbox.TrySend(std::move(event));
          },
      .notice =
          [send](const std::string& text) {
            send([&](auto& event) { event.set_notice(text); }).IgnoreError();
          }};
  if (wants_state) {
    events.state = [send](const absl::Cord& file) {
      return send([](auto& event) { event.mutable_state(); }, file);
    };
  }
  return events;
}

class JobService final : public v1::Jobs::Service {
 public:
  explicit JobService(const WorkerRegistry& workers) : workers_(workers) {}

  grpc::Status Run(grpc::ServerContext* context, Stream* stream) override {
    v1::JobRequest request;
    absl::Cord payload;
    if (!Receive(*stream, request, payload))
      return {grpc::StatusCode::INVALID_ARGUMENT, "no job was sent"};

    // The synchronous API has no way to be told that a call has ended, only to ask.
    std::atomic<bool> cancelled = false;
    absl::Notification finished;
    const std::jthread watcher([&] {
      while (!cancelled && !finished.WaitForNotificationWithTimeout(absl::Milliseconds(100)))
        cancelled = context->IsCancelled();
    });
    Outbox<v1::JobEvent> outbox(
        [stream](const v1::JobEvent& event) { return stream->Write(event); });
    const int64_t id = ++jobs_;
    std::atomic<int64_t> dropped = 0;
    const JobEvents events = EventsTo(outbox, request.wants_state(), dropped);
    const absl::Status status = RunRequest(id, request, std::move(payload), events, cancelled);
    if (dropped > 0)
      events.notice(absl::StrCat(dropped.load(),
                                 " printed lines were dropped, since they were not read in time"));
    finished.Notify();
    Log().Info("job ", id, status.ok() ? " is done" : " ended: ", status.message());

    v1::JobEvent last;
    v1::JobEvent::Done& done = *last.mutable_done();
    if (!status.ok()) ToProto(status, *done.mutable_failure());
    outbox.Send(std::move(last));
    return grpc::Status::OK;
  }

 private:
  absl::Status RunRequest(int64_t id, const v1::JobRequest& request, absl::Cord payload,
                          const JobEvents& events, const std::atomic<bool>& cancelled) const {
    TRIB_ASSIGN_OR_RETURN(const JobSpec spec, DecodeJob(request, std::move(payload)));
    Log().Info("job ", id, " runs program ", Digest(spec.executable->program()));
    return RunJob(spec, MakeWorkerFleet(workers_, true), events, cancelled);
  }

  const WorkerRegistry& workers_;
  std::atomic<int64_t> jobs_ = 0;
};

}  // namespace

struct Server::State {
  WorkerRegistry workers;
  JobService jobs{workers};
  Listener listener;
};

Server::Server() : state_(std::make_unique<State>()) {}

Server::~Server() {
  if (state_->listener.server) state_->listener.server->Shutdown(std::chrono::system_clock::now());
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Options& options) {
  std::unique_ptr<Server> server(new Server);
  State& state = *server->state_;
  std::vector<grpc::Service*> services = {state.workers.service()};
  if (options.takes_jobs) services.push_back(&state.jobs);
  TRIB_ASSIGN_OR_RETURN(const std::string address, ParseAddress(options.address));
  TRIB_ASSIGN_OR_RETURN(state.listener, Listen(address, services));
  return server;
}

const std::string& Server::address() const { return state_->listener.address; }

const WorkerRegistry& Server::workers() const { return state_->workers; }

}  // namespace tributary

#include "runtime/server/job_service.h"

#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "grpcpp/grpcpp.h"
#include "proto/jobs.grpc.pb.h"
#include "runtime/remote/registry.h"
#include "runtime/server/asset_upload.h"
#include "runtime/server/job_queue.h"
#include "transport/chunks.h"
#include "transport/gate.h"

namespace tributary {
namespace {

using grpc::ServerContext;
using grpc::ServerWriter;

// The synchronous API cannot be told that a call has ended, so a call that waits asks this often.
constexpr absl::Duration kPoll = absl::Milliseconds(200);

absl::Status ReadPayload(grpc::ServerReader<v1::SubmitRequest>& reader, Submission& submission) {
  auto& [request, payload] = submission;
  payload.Append(std::exchange(*request.mutable_chunk(), {}));
  for (v1::SubmitRequest more; payload.size() < request.payload_bytes() && reader.Read(&more);)
    payload.Append(std::move(*more.mutable_chunk()));
  if (payload.size() == request.payload_bytes()) return absl::OkStatus();
  return Refused("the payload has ", payload.size(), " bytes, and payload_bytes is ",
                 request.payload_bytes());
}

void Send(JobEvent event, ServerWriter<v1::JobEvent>& writer) {
  v1::JobEvent message;
  message.set_sequence(event.sequence);
  message.set_kind(static_cast<v1::JobEvent::Kind>(event.kind));
  absl::Cord rest(std::move(event.text));
  do {
    TakeChunk(rest, message.mutable_text());
    message.set_more(!rest.empty());
  } while (writer.Write(message) && message.more());
}

absl::Status Follow(HostedJob& job, const v1::WatchRequest& request, const ServerContext& context,
                    ServerWriter<v1::JobEvent>& writer) {
  TRIB_ASSIGN_OR_RETURN(const std::shared_ptr<RunFolder> folder, job.Folder());
  TRIB_ASSIGN_OR_RETURN(const int64_t last,
                        request.snapshot() ? folder->LastSequence() : INT64_MAX);
  for (auto after = static_cast<int64_t>(request.after()); !context.IsCancelled();) {
    // In this order, so that a job that has ended has no event still to come.
    const int64_t changes = job.changes();
    v1::JobEvent end;
    *end.mutable_job() = job.info();
    TRIB_ASSIGN_OR_RETURN(std::vector<JobEvent> events, folder->EventsAfter(after));
    if (after >= last || (events.empty() && (request.snapshot() || HasEnded(end.job())))) {
      end.set_kind(v1::JobEvent::END);
      writer.Write(end);
      return absl::OkStatus();
    }
    if (events.empty()) job.AwaitChangeSince(changes, kPoll);
    for (JobEvent& event : events) {
      after = event.sequence;
      Send(std::move(event), writer);
    }
  }
  return absl::CancelledError();
}

v1::WorkerInfo Describe(const WorkerConnection& worker) {
  const WorkerInfo& info = worker.info();
  v1::WorkerInfo message;
  message.set_name(info.name);
  message.set_pool(info.is_pool);
  message.set_dealer(info.is_dealer);
  message.set_has_policy(info.has_policy);
  message.set_leaving(worker.is_leaving());
  message.set_threads(info.threads);
  message.set_device(info.device);
  message.mutable_datasets()->Add(info.datasets.begin(), info.datasets.end());
  message.set_connected_unix_seconds(absl::ToUnixSeconds(info.since));
  return message;
}

class JobService final : public v1::Jobs::Service {
 public:
  JobService(Gate& gate, JobQueue& jobs, const WorkerRegistry& workers)
      : gate_(gate), jobs_(jobs), workers_(workers) {}

  grpc::Status Submit(ServerContext* context, grpc::ServerReader<v1::SubmitRequest>* reader,
                      v1::SubmitResponse* response) override {
    return Serve(*context, [&](const Requester& caller) -> absl::Status {
      Submission submission;
      if (!reader->Read(&submission.request)) return Refused("no job was sent");
      TRIB_RETURN_IF_ERROR(jobs_.CheckRoom(caller, submission.request));
      TRIB_RETURN_IF_ERROR(ReadPayload(*reader, submission));
      TRIB_ASSIGN_OR_RETURN(*response, jobs_.Submit(caller, submission));
      return absl::OkStatus();
    });
  }

  grpc::Status FindAssets(ServerContext* context, const v1::AssetList* wanted,
                          v1::AssetList* missing) override {
    return Serve(*context, [&](const Requester& caller) -> absl::Status {
      TRIB_ASSIGN_OR_RETURN(*missing, FindMissingAssets(jobs_.AssetsOf(caller), *wanted));
      return absl::OkStatus();
    });
  }

  grpc::Status PutAsset(ServerContext* context, grpc::ServerReader<v1::AssetUpload>* reader,
                        v1::AssetInfo* info) override {
    return Serve(*context, [&](const Requester& caller) -> absl::Status {
      const auto read = [reader](v1::AssetUpload& upload) { return reader->Read(&upload); };
      TRIB_ASSIGN_OR_RETURN(*info, ReceiveAsset(jobs_.AssetsOf(caller), read));
      return absl::OkStatus();
    });
  }

  grpc::Status Watch(ServerContext* context, const v1::WatchRequest* request,
                     ServerWriter<v1::JobEvent>* writer) override {
    return ServeJob(*context, request->id(),
                    [&](const auto& job) { return Follow(*job, *request, *context, *writer); });
  }

  grpc::Status List(ServerContext* context, const v1::ListRequest* /*request*/,
                    ServerWriter<v1::JobInfo>* writer) override {
    return Serve(*context, [&](const Requester& caller) {
      for (const v1::JobInfo& job : jobs_.List(caller)) writer->Write(job);
      return absl::OkStatus();
    });
  }

  grpc::Status Cancel(ServerContext* context, const v1::JobName* name, v1::JobInfo* info) override {
    return ServeJob(*context, name->id(), [&](const auto& job) {
      jobs_.Cancel(job);
      while (!context->IsCancelled()) {
        const int64_t changes = job->changes();
        *info = job->info();
        if (HasEnded(*info)) return absl::OkStatus();
        job->AwaitChangeSince(changes, kPoll);
      }
      return absl::CancelledError();
    });
  }

  grpc::Status Fetch(ServerContext* context, const v1::JobName* name,
                     ServerWriter<v1::FilePart>* writer) override {
    return ServeJob(*context, name->id(), [&](const auto& job) -> absl::Status {
      TRIB_ASSIGN_OR_RETURN(const std::shared_ptr<RunFolder> folder, job->Folder());
      auto files = folder->Files();
      if (!files.ok()) return Failed(files.status().message());
      for (auto& [file, rest] : *files) {
        v1::FilePart part;
        part.set_name(file);
        do {
          TakeChunk(rest, part.mutable_chunk());
        } while (writer->Write(part) && !rest.empty());
      }
      return absl::OkStatus();
    });
  }

  grpc::Status Delete(ServerContext* context, const v1::JobName* name, v1::JobInfo* info) override {
    return ServeJob(*context, name->id(), [&](const auto& job) {
      *info = job->info();
      return jobs_.Delete(job);
    });
  }

  grpc::Status ListWorkers(ServerContext* context, const v1::ListWorkersRequest* /*request*/,
                           ServerWriter<v1::WorkerInfo>* writer) override {
    return Serve(*context, [&](const Requester& /*caller*/) {
      for (const auto& worker : workers_.workers()) writer->Write(Describe(*worker));
      return absl::OkStatus();
    });
  }

 private:
  // Every call goes through here.
  grpc::Status Serve(ServerContext& context,
                     absl::FunctionRef<absl::Status(const Requester&)> serve) {
    const auto pass = gate_.Admit(context, {Role::kAnalyst, Role::kAdministrator});
    if (!pass.ok()) return ToGrpc(pass.status());
    const std::optional<Identity>& who = (*pass)->caller();
    const Requester caller{who ? who->name : "", !who || who->role == Role::kAdministrator,
                           who ? who->serial : ""};
    absl::Status status;
    // gRPC would report an exception as a fault of the connection, and the caller would try again.
    const absl::Status thrown = Catch(kFailed, [&] { status = serve(caller); });
    return ToGrpc(thrown.ok() ? status : thrown);
  }

  grpc::Status ServeJob(ServerContext& context, const std::string& id,
                        absl::FunctionRef<absl::Status(const std::shared_ptr<HostedJob>&)> serve) {
    return Serve(context, [&](const Requester& caller) -> absl::Status {
      TRIB_ASSIGN_OR_RETURN(const auto job, jobs_.Find(caller, id));
      return serve(job);
    });
  }

  Gate& gate_;
  JobQueue& jobs_;
  const WorkerRegistry& workers_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeJobService(Gate& gate, JobQueue& jobs,
                                              const WorkerRegistry& workers) {
  return std::make_unique<JobService>(gate, jobs, workers);
}

}  // namespace tributary

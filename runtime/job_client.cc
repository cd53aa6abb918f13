#include "runtime/job_client.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "base/backoff.h"
#include "base/byte_count.h"
#include "base/error.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "grpcpp/grpcpp.h"
#include "proto/jobs.grpc.pb.h"
#include "runtime/job/arguments.h"
#include "runtime/store/run_files.h"
#include "runtime/store/run_folder.h"
#include "transport/channel_arguments.h"
#include "transport/chunks.h"
#include "transport/messages.h"

namespace tributary {
namespace {

using grpc::ClientContext;

constexpr absl::Duration kTick = absl::Milliseconds(25);
// A server that is starting or stopping hangs up too, but not for this long.
constexpr absl::Duration kHangUpPatience = absl::Seconds(3);
constexpr absl::Duration kQuietWait = absl::Milliseconds(500);

std::unique_ptr<v1::Jobs::Stub> Jobs(const Uplink& uplink) {
  return v1::Jobs::NewStub(uplink.channel());
}

v1::JobName Named(const std::string& job) {
  v1::JobName name;
  // A string that is not UTF-8 would look like a broken connection.
  name.set_id(absl::CHexEscape(job));
  return name;
}

template <typename Message>
grpc::Status ReadAll(const std::unique_ptr<grpc::ClientReader<Message>>& reader,
                     std::vector<Message>& all) {
  all.clear();
  for (Message message; reader->Read(&message);) all.push_back(std::move(message));
  return reader->Finish();
}

// The status is UNAVAILABLE, and so to be tried again, if the server does not have all of the asset
// afterwards.
grpc::Status PutAsset(const Uplink& uplink, const v1::AssetInfo& asset, const absl::Cord& content,
                      absl::FunctionRef<bool()> is_interrupted) {
  ClientContext context;
  v1::AssetInfo stored;
  const auto writer = Jobs(uplink)->PutAsset(&context, &stored);
  v1::AssetUpload upload;
  *upload.mutable_asset() = asset;
  for (absl::Cord rest = content.Subcord(asset.received(), content.size());
       !rest.empty() && !is_interrupted();) {
    TakeChunk(rest, upload.mutable_chunk());
    if (!writer->Write(upload)) break;
    upload.clear_asset();
  }
  writer->WritesDone();
  grpc::Status status = writer->Finish();
  if (!status.ok() || stored.received() == asset.bytes()) return status;
  return {grpc::StatusCode::UNAVAILABLE, "it is receiving the same asset in another call"};
}

absl::Status Deliver(v1::JobEvent::Kind kind, const std::string& text, const JobEvents& events) {
  if (kind == v1::JobEvent::RESULT) return events.result(text);
  const auto& show = kind == v1::JobEvent::PRINT ? events.print : events.notice;
  if (show) show(text);
  return absl::OkStatus();
}

}  // namespace

JobClient::Attempt JobClient::Try(Rpc rpc) const {
  const absl::StatusOr<Uplink> uplink = Uplink::Dial(server_);
  if (!uplink.ok()) return {uplink.status(), false};
  ClientContext context;
  bool was_connected = false;
  absl::Notification ended;
  // Where packets are dropped, gRPC would take 20 seconds to give up.
  const absl::Time deadline = absl::Now() + std::max(wait_.value_or(kShortWait), kHangUpPatience);
  bool is_unanswered = false;
  std::jthread watcher([&] {
    for (absl::Time checked = absl::Now(); !ended.WaitForNotificationWithTimeout(kTick);) {
      was_connected |= uplink->channel()->GetState(false) == GRPC_CHANNEL_READY;
      is_unanswered |= !was_connected && absl::Now() > deadline;
      if (is_interrupted() || is_unanswered) context.TryCancel();
      if (absl::Now() < checked + Uplink::kCheckInterval) continue;
      checked = absl::Now();
      if (!uplink->CheckServer().ok()) context.TryCancel();
    }
  });
  absl::Cleanup end = [&] { ended.Notify(); };
  const absl::Status status = uplink->Explain(rpc(*uplink, context));
  std::move(end).Invoke();
  watcher.join();
  if (is_unanswered && !status.ok()) return {absl::UnavailableError("it does not answer"), false};
  return {status, was_connected || status.ok()};
}

absl::Status JobClient::Call(Rpc rpc) {
  Backoff backoff;
  absl::Status last_loss;
  for (bool is_announced = false; !is_interrupted();) {
    const auto [status, was_connected] = Try(rpc);
    has_met_server_ |= was_connected;
    if (absl::IsNotFound(status)) return Refused(status.message());
    if (!absl::IsUnavailable(status) && !absl::IsUnauthenticated(status)) return status;
    if (is_interrupted()) break;
    if (was_connected) {
      // A server that is draining turns each attempt away in the same words.
      if (std::exchange(last_loss, status) != status)
        notice_(absl::StrCat("lost the server at ", server_.address, ": ", status.message()));
      backoff = {};
      is_announced = false;
    }
    const absl::Duration limit = wait_.value_or(has_met_server_ ? kLongWait : kShortWait);
    const absl::Duration waited = backoff.elapsed();
    if (absl::IsUnauthenticated(status) && !has_met_server_ &&
        waited >= std::min(limit, kHangUpPatience)) {
      return Refused(status.message());
    }
    const std::string what =
        absl::StrCat("the server at ", server_.address, ": ", status.message());
    if (waited >= limit)
      return Failed("gave up after ", absl::FormatDuration(limit), " of waiting for ", what);
    if (waited > kQuietWait && !std::exchange(is_announced, true)) notice_("waiting for " + what);
    const absl::Time next = absl::Now() + std::min(backoff.Next(), limit - waited);
    while (absl::Now() < next && !is_interrupted()) absl::SleepFor(kTick);
  }
  return absl::CancelledError("interrupted");
}

absl::Status JobClient::Run(const JobSpec& spec, const JobEvents& events) {
  TRIB_ASSIGN_OR_RETURN(const v1::SubmitResponse accepted, Submit(spec));
  TRIB_ASSIGN_OR_RETURN(const v1::JobInfo job, Watch(accepted.job().id(), 0, Until::kEnd, events));
  return OutcomeOf(job);
}

absl::StatusOr<v1::SubmitResponse> JobClient::Submit(const JobSpec& spec,
                                                     const std::string& request_id,
                                                     const std::string& resume) {
  Submission submission = EncodeJob(spec);
  submission.request.set_request_id(request_id);
  submission.request.set_resume(resume);
  if (submission.request.ByteSizeLong() > kMaxMessageBytes)
    return Refused("the program and its arguments are above the limit of 512 MiB");
  TRIB_RETURN_IF_ERROR(SendAssets(spec.executable->program()));
  v1::SubmitResponse response;
  TRIB_RETURN_IF_ERROR(Call([&](const Uplink& uplink, ClientContext& context) {
    const auto writer = Jobs(uplink)->Submit(&context, &response);
    bool is_open = writer->Write(submission.request);
    v1::SubmitRequest more;
    for (absl::Cord rest = submission.payload; is_open && !rest.empty();) {
      TakeChunk(rest, more.mutable_chunk());
      is_open = writer->Write(more);
    }
    writer->WritesDone();
    return writer->Finish();
  }));
  return response;
}

// A call for each asset would dial for each, so one attempt sends all that the server lacks.
absl::Status JobClient::SendAssets(const Program& program) {
  TRIB_RETURN_IF_ERROR(program.LoadAssets());
  v1::AssetList wanted;
  std::map<std::string, absl::Cord> contents;
  for (const std::shared_ptr<Asset>& asset : Distinct(program.assets())) {
    v1::AssetInfo& info = *wanted.add_assets();
    info.set_sha256(asset->sha256());
    info.set_bytes(asset->bytes());
    contents[asset->sha256()] = asset->content();
  }
  const auto attempt = [&](const Uplink& uplink, ClientContext& context) {
    v1::AssetList missing;
    grpc::Status status = Jobs(uplink)->FindAssets(&context, wanted, &missing);
    int64_t bytes = 0;
    for (const v1::AssetInfo& asset : missing.assets())
      bytes += static_cast<int64_t>(asset.bytes() - asset.received());
    if (bytes > 0) notice_("sending " + FormatBytes(bytes) + " of assets to the server");
    for (const v1::AssetInfo& asset : missing.assets()) {
      if (status.ok())
        status =
            PutAsset(uplink, asset, contents[asset.sha256()], [this] { return is_interrupted(); });
    }
    return status;
  };
  return contents.empty() ? absl::OkStatus() : Call(attempt);
}

absl::StatusOr<v1::JobInfo> JobClient::Watch(const std::string& job, uint64_t after, Until until,
                                             const JobEvents& events) {
  v1::WatchRequest request;
  request.set_id(job);
  request.set_after(after);
  request.set_snapshot(until == Until::kNow);
  v1::JobEvent event;
  absl::Status delivered;
  TRIB_RETURN_IF_ERROR(Call([&](const Uplink& uplink, ClientContext& context) {
    const auto reader = Jobs(uplink)->Watch(&context, request);
    for (std::string text; delivered.ok() && reader->Read(&event);) {
      if (event.kind() == v1::JobEvent::END) break;
      text += event.text();
      if (event.more()) continue;
      delivered = Deliver(event.kind(), std::exchange(text, {}), events);
      request.set_after(event.sequence());
    }
    const bool is_over = !delivered.ok() || event.kind() == v1::JobEvent::END;
    if (is_over) context.TryCancel();
    const grpc::Status call = reader->Finish();
    return is_over ? grpc::Status::OK : call;
  }));
  TRIB_RETURN_IF_ERROR(delivered);
  return event.job();
}

absl::StatusOr<std::vector<v1::JobInfo>> JobClient::List() {
  std::vector<v1::JobInfo> jobs;
  TRIB_RETURN_IF_ERROR(Call([&](const Uplink& uplink, ClientContext& context) {
    return ReadAll(Jobs(uplink)->List(&context, {}), jobs);
  }));
  return jobs;
}

absl::StatusOr<v1::JobInfo> JobClient::Cancel(const std::string& job) {
  v1::JobInfo info;
  TRIB_RETURN_IF_ERROR(Call([&](const Uplink& uplink, ClientContext& context) {
    return Jobs(uplink)->Cancel(&context, Named(job), &info);
  }));
  return info;
}

absl::StatusOr<std::map<std::string, absl::Cord>> JobClient::Fetch(const std::string& job) {
  std::vector<v1::FilePart> parts;
  TRIB_RETURN_IF_ERROR(Call([&](const Uplink& uplink, ClientContext& context) {
    return ReadAll(Jobs(uplink)->Fetch(&context, Named(job)), parts);
  }));
  std::map<std::string, absl::Cord> files;
  for (v1::FilePart& part : parts) {
    // The caller writes these, so a server must not choose their paths.
    if (part.name() == run_files::kLines || part.name() == run_files::kState ||
        part.name() == run_files::kClients || part.name() == run_files::kBest ||
        part.name() == run_files::kSites) {
      files[part.name()].Append(std::move(*part.mutable_chunk()));
    }
  }
  return files;
}

absl::StatusOr<v1::JobInfo> JobClient::Delete(const std::string& job) {
  v1::JobInfo info;
  TRIB_RETURN_IF_ERROR(Call([&](const Uplink& uplink, ClientContext& context) {
    return Jobs(uplink)->Delete(&context, Named(job), &info);
  }));
  return info;
}

absl::StatusOr<std::vector<v1::WorkerInfo>> JobClient::ListWorkers() {
  std::vector<v1::WorkerInfo> workers;
  TRIB_RETURN_IF_ERROR(Call([&](const Uplink& uplink, ClientContext& context) {
    return ReadAll(Jobs(uplink)->ListWorkers(&context, {}), workers);
  }));
  return workers;
}

absl::Status OutcomeOf(const v1::JobInfo& job) {
  if (job.status() == v1::JobInfo::CANCELLED) return Failed("job ", job.id(), " was cancelled");
  return job.status() == v1::JobInfo::FAILED ? FromProto(job.failure()) : absl::OkStatus();
}

absl::Status AddUploads(const Catalog& catalog, JobSpec& spec) {
  TRIB_ASSIGN_OR_RETURN(const Arguments arguments, BindArguments(spec));
  std::multimap<std::string, std::vector<Field>> fields;
  for (const DatasetParameter& parameter : spec.executable->datasets())
    fields.emplace(parameter.name, parameter.fields);
  TRIB_RETURN_IF_ERROR(catalog.CheckSplits(fields));
  for (const int index : HeldDatasets(arguments)) {
    const DatasetParameter& parameter = spec.executable->datasets()[index];
    if (!catalog.Has(parameter.name)) continue;
    TRIB_ASSIGN_OR_RETURN(Dataset dataset,
                          catalog.Load(parameter.name, parameter.fields, parameter.party));
    const Dataset::Metadata& metadata = dataset.metadata();
    const Program& program = spec.executable->program();
    if (!metadata.has_rows || (!metadata.key_digests.empty() && program.uses_secrets())) {
      return Refused(Option("data"), " would send ", parameter.name,
                     " to the server in the clear\nhelp: give a dataset with a key, or a model's "
                     "weights, to its party's trib-worker");
    }
    spec.uploads.emplace(index, std::move(dataset));
  }
  return absl::OkStatus();
}

}  // namespace tributary

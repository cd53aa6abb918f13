#include <utility>

#include "absl/time/clock.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "executors/wire/link.h"
#include "executors/wire/transport.h"
#include "grpcpp/grpcpp.h"
#include "proto/jobs.grpc.pb.h"
#include "runtime/arguments.h"
#include "runtime/job_encoding.h"
#include "runtime/launch.h"

namespace tributary {
namespace {

absl::Status AddUploads(const Catalog& catalog, JobSpec& spec) {
  TRIB_ASSIGN_OR_RETURN(const Arguments arguments, BindArguments(spec));
  for (const int index : HeldDatasets(arguments)) {
    const DatasetParameter& parameter = spec.executable->datasets()[index];
    if (!catalog.Has(parameter.name)) continue;
    TRIB_ASSIGN_OR_RETURN(Dataset dataset, catalog.Load(parameter.name, parameter.fields));
    spec.uploads.emplace(index, std::move(dataset));
  }
  return absl::OkStatus();
}

absl::Status AwaitServer(grpc::Channel& channel, const std::string& address, absl::Duration limit,
                         const JobEvents& events) {
  const absl::Time start = absl::Now();
  if (channel.WaitForConnected(absl::ToChronoTime(start + absl::Seconds(1))))
    return absl::OkStatus();
  events.notice("waiting for the server at " + address);
  if (channel.WaitForConnected(absl::ToChronoTime(start + limit))) return absl::OkStatus();
  return Failed("gave up after ", absl::FormatDuration(limit), " of waiting for the server at ",
                address);
}

absl::Status Deliver(const v1::JobEvent& event, const absl::Cord& payload,
                     const JobEvents& events) {
  if (event.has_result()) return events.result(std::string(payload));
  if (event.has_state() && events.state) return events.state(payload);
  if (event.has_print()) events.print(event.print());
  if (event.has_notice()) events.notice(event.notice());
  return event.done().has_failure() ? FromProto(event.done().failure()) : absl::OkStatus();
}

}  // namespace

absl::Status RunOnServer(JobSpec spec, const Catalog& catalog, const std::string& address,
                         const JobEvents& events) {
  TRIB_ASSIGN_OR_RETURN(const std::string target, ParseAddress(address));
  TRIB_RETURN_IF_ERROR(AddUploads(catalog, spec));
  const std::shared_ptr<grpc::Channel> channel = Dial(target);
  TRIB_RETURN_IF_ERROR(AwaitServer(*channel, target, spec.options.wait, events));

  grpc::ClientContext context;
  const auto stream = v1::Jobs::NewStub(channel)->Run(&context);
  v1::JobRequest request;
  request.set_wants_state(events.state != nullptr);
  absl::Cord payload = EncodeJob(spec, request);
  Outbox<v1::JobRequest>([&stream](const v1::JobRequest& message) {
    return stream->Write(message);
  }).Send(std::move(request), std::move(payload));

  absl::Status status;
  v1::JobEvent event;
  while (status.ok() && !event.has_done() && Receive(*stream, event, payload))
    status = Deliver(event, payload, events);
  context.TryCancel();
  const grpc::Status call = stream->Finish();
  if (!status.ok() || event.has_done()) return status;
  return Failed("lost the server at ", target, " before the job ended: ", call.error_message());
}

}  // namespace tributary

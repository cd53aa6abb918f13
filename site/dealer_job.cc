#include "site/dealer_job.h"

#include <utility>

#include "base/log.h"
#include "base/options.h"
#include "tensor/storage/memory_budget.h"
#include "transport/messages.h"

namespace tributary {

DealerJob::DealerJob(const WorkerOptions& options, std::shared_ptr<Outbox<v1::FromWorker>> outbox,
                     uint64_t number)
    : options_(options),
      outbox_(std::move(outbox)),
      number_(number),
      relay_(outbox_, number),
      dealer_(std::make_shared<MemoryBudget>(options.job_memory,
                                             "the dealer's " + Option("job_memory"))) {}

void DealerJob::Handle(v1::ToWorker message) {
  if (message.has_deal()) Deal(message.deal());
  if (message.has_record()) relay_.Deliver(std::move(*message.mutable_record()));
  if (!message.has_end_invocation()) return;
  dealer_.Stop();
  relay_.Clear();
}

void DealerJob::Deal(const v1::ToWorker::Deal& request) {
  const auto failed = [outbox = outbox_, job = number_,
                       id = request.request()](const absl::Status& failure) {
    Log().Warning(failure.message());
    v1::FromWorker reply;
    reply.set_job(job);
    reply.mutable_reply()->set_request(id);
    ToProto(failure, *reply.mutable_reply()->mutable_failure());
    outbox->Send(std::move(reply));
  };
  relay_.Clear();
  absl::StatusOr<SwitchboardPort> port =
      relay_.Join(request.request(), request.parties(), request.parties());
  absl::StatusOr<Trust> trust = TrustOf(options_.server.tls);
  if (!port.ok() || !trust.ok()) return failed(port.ok() ? trust.status() : port.status());
  dealer_.Run(*std::move(port), *std::move(trust), failed);
}

}  // namespace tributary

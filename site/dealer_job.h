#ifndef TRIBUTARY_SITE_DEALER_JOB_H_
#define TRIBUTARY_SITE_DEALER_JOB_H_

#include <memory>

#include "executors/joint/local_dealer.h"
#include "site/relay.h"
#include "site/worker.h"

namespace tributary {

// One job on one connection of a worker that deals. It gets no program.
class DealerJob {
 public:
  // `options` must outlive it.
  DealerJob(const WorkerOptions& options, std::shared_ptr<Outbox<v1::FromWorker>> outbox,
            uint64_t number);

  // Starts what the message asks for, and returns at once.
  void Handle(v1::ToWorker message);

 private:
  void Deal(const v1::ToWorker::Deal& request);

  const WorkerOptions& options_;
  const std::shared_ptr<Outbox<v1::FromWorker>> outbox_;
  const uint64_t number_;
  Relay relay_;
  LocalDealer dealer_;
};

}  // namespace tributary

#endif  // TRIBUTARY_SITE_DEALER_JOB_H_

#include "runtime/remote/worker_fleet.h"

#include <algorithm>
#include <map>
#include <utility>

#include "runtime/remote/registry.h"
#include "runtime/remote/sent_blocks.h"

namespace tributary {
namespace {

bool IsSiteOf(const JobSetup& setup, const WorkerInfo& worker) {
  return !worker.is_pool && std::ranges::any_of(setup.datasets, [&](int dataset) {
    return std::ranges::count(worker.datasets, setup.executable->datasets()[dataset].name) > 0;
  });
}

class WorkerFleet final : public Fleet {
 public:
  WorkerFleet(const WorkerRegistry& registry, bool can_grow)
      : registry_(registry), can_grow_(can_grow) {}

  Presence Current(const JobSetup& setup) override {
    Offers connected;
    Presence presence;
    for (const std::shared_ptr<WorkerConnection>& worker : registry_.workers()) {
      const WorkerInfo& info = worker->info();
      const bool is_wanted = !info.is_dealer || setup.executable->program().uses_secrets();
      if (is_wanted && !worker->is_leaving()) {
        connected[worker] = offers_[worker];
        if (TryAdd(*worker, setup, connected[worker], presence)) continue;
      }
      if (IsSiteOf(setup, info)) presence.other_sites.push_back(info.name);
    }
    offers_ = std::move(connected);
    return presence;
  }

  bool can_grow() const override { return can_grow_; }

 private:
  struct Offer {
    std::shared_ptr<FleetMember> member;
    bool is_open = false;
  };
  using Offers = std::map<std::shared_ptr<WorkerConnection>, Offer>;

  // Offers the job if that is still to do, and says whether the worker is now among the members.
  bool TryAdd(WorkerConnection& worker, const JobSetup& setup, Offer& offer,
              Presence& presence) const {
    const WorkerInfo& info = worker.info();
    if (offer.member == nullptr) {
      offer.member = std::make_shared<FleetMember>(info.name, !info.is_pool, info.since,
                                                   worker.OpenJob(setup, sent_), Holdings(),
                                                   info.is_dealer, info.device);
    }
    if (IsSiteOf(setup, info) && offer.member->executor->AwaitsApproval()) {
      presence.unapproved.push_back(info.name);
      return false;
    }
    if (!offer.member->executor->HasAnswered()) {
      presence.unanswered.push_back(info.name);
      presence.is_sending_assets |= offer.member->executor->IsReceivingAssets();
      return false;
    }
    if (!std::exchange(offer.is_open, true))
      offer.member->holdings = offer.member->executor->Open();
    if (absl::IsUnavailable(offer.member->holdings.status())) return false;
    presence.members.push_back(offer.member);
    return true;
  }

  const WorkerRegistry& registry_;
  const bool can_grow_;
  const std::shared_ptr<SentBlocks> sent_ = std::make_shared<SentBlocks>();
  Offers offers_;
};

}  // namespace

std::unique_ptr<Fleet> MakeWorkerFleet(const WorkerRegistry& registry, bool can_grow) {
  return std::make_unique<WorkerFleet>(registry, can_grow);
}

}  // namespace tributary

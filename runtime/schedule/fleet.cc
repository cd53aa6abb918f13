#include "runtime/schedule/fleet.h"

#include <algorithm>
#include <map>
#include <utility>

#include "executors/joint/local_dealer.h"
#include "executors/local/local_executor.h"
#include "runtime/remote/registry.h"

namespace tributary {
namespace {

class LocalFleet final : public Fleet {
 public:
  LocalFleet(Catalog catalog, ThreadPool& pool) : catalog_(std::move(catalog)), pool_(pool) {}

  Presence Current(const JobSetup& setup) override {
    if (!members_.empty()) return {members_};
    auto executor = std::make_unique<LocalExecutor>(setup, catalog_, pool_);
    absl::StatusOr<Holdings> holdings = executor->Open();
    members_ = {std::make_shared<FleetMember>(
        FleetMember{.executor = std::move(executor), .holdings = std::move(holdings)})};
    if (setup.executable->program().uses_secrets()) {
      members_.push_back(std::make_shared<FleetMember>(FleetMember{
          .executor = std::make_unique<LocalDealer>(setup.context.memory), .is_dealer = true}));
    }
    return {members_};
  }

  bool can_grow() const override { return false; }

 private:
  const Catalog catalog_;
  ThreadPool& pool_;
  FleetMembers members_;
};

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
      if (is_wanted && !worker->is_leaving() &&
          Attend(*worker, setup, connected[worker] = offers_[worker], presence)) {
        continue;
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
  static bool Attend(WorkerConnection& worker, const JobSetup& setup, Offer& offer,
                     Presence& presence) {
    const WorkerInfo& info = worker.info();
    if (offer.member == nullptr) {
      offer.member = std::make_shared<FleetMember>(
          info.name, !info.is_pool, info.since, worker.OpenJob(setup), Holdings(), info.is_dealer);
    }
    if (!offer.member->executor->HasAnswered()) {
      presence.unanswered.push_back(info.name);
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
  Offers offers_;
};

}  // namespace

std::unique_ptr<Fleet> MakeLocalFleet(Catalog catalog, ThreadPool& pool) {
  return std::make_unique<LocalFleet>(std::move(catalog), pool);
}

std::unique_ptr<Fleet> MakeWorkerFleet(const WorkerRegistry& registry, bool can_grow) {
  return std::make_unique<WorkerFleet>(registry, can_grow);
}

}  // namespace tributary

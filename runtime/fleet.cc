#include "runtime/fleet.h"

#include <map>
#include <utility>

#include "executors/local_executor.h"
#include "executors/remote_executor.h"

namespace tributary {
namespace {

class LocalFleet final : public Fleet {
 public:
  LocalFleet(Catalog catalog, ThreadPool& pool) : catalog_(std::move(catalog)), pool_(pool) {}

  absl::StatusOr<Members> Current(const JobSetup& setup,
                                  const std::atomic<bool>& cancelled) override {
    if (only_ == nullptr) {
      only_ = std::make_shared<Member>();
      only_->executor = std::make_unique<LocalExecutor>(setup, catalog_, pool_);
      only_->holdings = only_->executor->Open(cancelled);
    }
    return Members{only_};
  }

  bool can_grow() const override { return false; }

 private:
  const Catalog catalog_;
  ThreadPool& pool_;
  std::shared_ptr<Member> only_;
};

class WorkerFleet final : public Fleet {
 public:
  WorkerFleet(const WorkerRegistry& registry, bool can_grow)
      : registry_(registry), can_grow_(can_grow) {}

  absl::StatusOr<Members> Current(const JobSetup& setup,
                                  const std::atomic<bool>& cancelled) override {
    // All newcomers get the job before any is waited for, so they read their data at the same time.
    Known present;
    Members members;
    std::vector<Member*> newcomers;
    for (const std::shared_ptr<WorkerConnection>& worker : registry_.workers()) {
      std::shared_ptr<Member>& member = present[worker] = known_[worker];
      if (member == nullptr) {
        member = std::make_shared<Member>(worker->name(), !worker->is_pool(), worker->since(),
                                          worker->OpenJob(setup));
        newcomers.push_back(member.get());
      }
      members.push_back(member);
    }
    known_ = std::move(present);
    for (Member* const member : newcomers) {
      member->holdings = member->executor->Open(cancelled);
      if (absl::IsCancelled(member->holdings.status())) return member->holdings.status();
    }
    std::erase_if(
        members, [](const auto& member) { return absl::IsUnavailable(member->holdings.status()); });
    return members;
  }

  bool can_grow() const override { return can_grow_; }

 private:
  using Known = std::map<std::shared_ptr<WorkerConnection>, std::shared_ptr<Member>>;

  const WorkerRegistry& registry_;
  const bool can_grow_;
  Known known_;
};

}  // namespace

std::unique_ptr<Fleet> MakeLocalFleet(Catalog catalog, ThreadPool& pool) {
  return std::make_unique<LocalFleet>(std::move(catalog), pool);
}

std::unique_ptr<Fleet> MakeWorkerFleet(const WorkerRegistry& registry, bool can_grow) {
  return std::make_unique<WorkerFleet>(registry, can_grow);
}

}  // namespace tributary

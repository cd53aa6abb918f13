#include "runtime/schedule/fleet.h"

#include <utility>

#include "base/thread_pool.h"
#include "executors/local/local_executor.h"

namespace tributary {
namespace {

class LocalFleet final : public Fleet {
 public:
  LocalFleet(Catalog catalog, int threads) : catalog_(std::move(catalog)), pool_(threads) {}

  Presence Current(const JobSetup& setup) override {
    if (!members_.empty()) return {members_};
    auto executor = std::make_unique<LocalExecutor>(setup, catalog_, pool_);
    absl::StatusOr<Holdings> holdings = executor->Open();
    members_ = {std::make_shared<FleetMember>(
        FleetMember{.executor = std::move(executor), .holdings = std::move(holdings)})};
    if (setup.executable->program().uses_secrets()) {
      members_.push_back(std::make_shared<FleetMember>(
          FleetMember{.executor = std::make_unique<LocalExecutor>(setup, Catalog(), pool_),
                      .is_dealer = true}));
    }
    return {members_};
  }

  bool can_grow() const override { return false; }
  ThreadPool* threads() override { return &pool_; }

 private:
  const Catalog catalog_;
  ThreadPool pool_;
  FleetMembers members_;
};

}  // namespace

std::unique_ptr<Fleet> MakeLocalFleet(Catalog catalog, int threads) {
  return std::make_unique<LocalFleet>(std::move(catalog), threads);
}

}  // namespace tributary

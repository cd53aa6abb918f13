#include "executors/joint/local_dealer.h"

#include <utility>

#include "base/error.h"
#include "executors/local/local_subround.h"
#include "secure/sharing/dealer/dealer.h"
#include "tensor/storage/memory_budget.h"

namespace tributary {

std::unique_ptr<Subround> LocalDealer::Start(SubroundRequest request) {
  auto subround = std::make_unique<LocalSubround>();
  Run(std::move(request.port), std::move(request.trust),
      [result = subround->result](const absl::Status& failure) { result->Set(failure); });
  return subround;
}

void LocalDealer::Run(SwitchboardPort port, Trust trust, std::function<void(absl::Status)> failed) {
  *std::exchange(cancelled_, std::make_shared<std::atomic<bool>>()) = true;
  thread_.Schedule([this, port = std::move(port), trust = std::move(trust),
                    failed = std::move(failed), cancelled = cancelled_] {
    const absl::Status failure = Catch(kFailed, [&] {
      const MemoryBudget::Scope memory(memory_);
      secret::Deal(*Handshake({port, *cancelled}, {}, trust));
    });
    if (!*cancelled) failed(failure);
  });
}

}  // namespace tributary

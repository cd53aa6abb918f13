#include "executors/joint/local_dealer.h"

#include <utility>

#include "base/error.h"
#include "secure/handshake.h"
#include "secure/sharing/dealer/dealer.h"

namespace tributary {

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

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/status_macros.h"
#include "secure/handshake.h"
#include "secure/sharing/dealer/dealer.h"
#include "secure/sharing/secret.h"

namespace tributary::secret {

absl::Status CheckPartyCount(int64_t parties) {
  if (parties >= 2 && parties <= kMaxParties) return absl::OkStatus();
  return Refused("secrets are shared among 2 to ", kMaxParties, " parties, and there ",
                 parties == 1 ? "is " : "are ", parties);
}

absl::Status Simulate(int parties, const std::function<void(int party)>& party, Settings settings) {
  TRIB_RETURN_IF_ERROR(CheckPartyCount(parties));
  const auto switchboard = std::make_shared<Switchboard>(parties);
  std::atomic<bool> has_ended = false;
  absl::Status failure;
  const auto run = [&](int member) {
    const absl::Status status = Catch(kFailed, [&] {
      const std::unique_ptr<Channel> channel =
          Handshake({{switchboard, member}, has_ended}, {}, {});
      if (member == parties) Deal(*channel);
      const Session session(*channel, settings);
      party(member);
    });
    if (!status.ok() && !has_ended.exchange(true)) failure = status;
  };
  std::jthread dealer(run, parties);
  {
    std::vector<std::jthread> threads;
    threads.reserve(parties);
    for (int member = 0; member < parties; ++member) threads.emplace_back(run, member);
  }
  has_ended = true;
  dealer.join();
  return failure;
}

}  // namespace tributary::secret

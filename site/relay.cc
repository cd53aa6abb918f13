#include "site/relay.h"

#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "secure/sharing/secret.h"

namespace tributary {

absl::StatusOr<SwitchboardPort> Relay::Join(uint64_t request, uint32_t member, uint32_t parties) {
  TRIB_RETURN_IF_ERROR(secret::CheckPartyCount(parties));
  if (member > parties) return Failed("there is no party ", member, " among ", parties);
  const SwitchboardPort port{std::make_shared<Switchboard>(parties), static_cast<int>(member)};
  for (int other = 0; other <= parties; ++other) {
    if (other == port.member) continue;
    port.switchboard->Connect(
        other, [outbox = outbox_, job = job_, request, other](int /*from*/, std::string bytes) {
          v1::FromWorker message;
          message.set_job(job);
          v1::Record& record = *message.mutable_record();
          record.set_request(request);
          record.set_member(other);
          record.set_content(std::move(bytes));
          outbox->Send(std::move(message));
        });
  }
  return ports_[request] = port;
}

void Relay::Deliver(v1::Record record) {
  const auto found = ports_.find(record.request());
  if (found == ports_.end()) return;
  const auto& [switchboard, member] = found->second;
  switchboard->Send(record.member(), member, std::move(*record.mutable_content()));
}

absl::StatusOr<Trust> TrustOf(const std::optional<std::filesystem::path>& tls) {
  Trust trust;
  if (tls) {
    TRIB_ASSIGN_OR_RETURN(trust.credentials, Credentials::Load(*tls));
  }
  return trust;
}

}  // namespace tributary

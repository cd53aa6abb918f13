#ifndef TRIBUTARY_SITE_RELAY_H_
#define TRIBUTARY_SITE_RELAY_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "proto/worker.pb.h"
#include "secure/handshake.h"
#include "transport/outbox.h"

namespace tributary {

// Connects the members that run on this worker, for one job, to the others through the server.
class Relay {
 public:
  Relay(std::shared_ptr<Outbox<v1::FromWorker>> outbox, uint64_t job)
      : outbox_(std::move(outbox)), job_(job) {}

  // Returns the port of the member that `request` starts. The dealer's number is `parties`.
  absl::StatusOr<SwitchboardPort> Join(uint64_t request, uint32_t member, uint32_t parties);
  void Deliver(v1::Record record);
  void Clear() { ports_.clear(); }

 private:
  const std::shared_ptr<Outbox<v1::FromWorker>> outbox_;
  const uint64_t job_;
  std::map<uint64_t, SwitchboardPort> ports_;  // By request.
};

// Returns a Trust with the credentials that are in the folder `tls` now, if there is one.
absl::StatusOr<Trust> TrustOf(const std::optional<std::filesystem::path>& tls);

}  // namespace tributary

#endif  // TRIBUTARY_SITE_RELAY_H_

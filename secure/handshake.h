#ifndef TRIBUTARY_SECURE_HANDSHAKE_H_
#define TRIBUTARY_SECURE_HANDSHAKE_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "secure/channel.h"
#include "secure/credentials.h"
#include "secure/switchboard.h"

namespace tributary {

// Whom a member is willing to compute with.
struct Trust {
  // The code of the Error for a member that is not accepted.
  static constexpr const char* kCode = "secret-peer";

  // With these, every other member must have a certificate of the same authority, in its role.
  std::optional<Credentials> credentials;
  // Fingerprints of keys. If there is a set, no other key is accepted but the member's own.
  std::optional<std::set<std::string>> peers;
  std::optional<std::set<std::string>> dealers;
};

// What the parties must agree on before they compute, by what a user would call it.
using Terms = std::map<std::string, std::string>;

// Greets every other member, as proto/sharing.proto describes. All keys are new, and none is ever
// stored, so no randomness of one meeting can come back in another. Throws an Error.
std::unique_ptr<Channel> Meet(Endpoint endpoint, const Terms& terms, const Trust& trust);

}  // namespace tributary

#endif  // TRIBUTARY_SECURE_HANDSHAKE_H_

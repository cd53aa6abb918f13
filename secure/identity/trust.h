#ifndef TRIBUTARY_SECURE_IDENTITY_TRUST_H_
#define TRIBUTARY_SECURE_IDENTITY_TRUST_H_

#include <map>
#include <optional>
#include <set>
#include <string>

#include "secure/identity/credentials.h"

namespace tributary {

// Whom a worker is willing to compute with.
struct Trust {
  // The code of the Error for a peer that is not accepted.
  static constexpr const char* kCode = "peer";

  // If this is set, every other member must have a certificate for its role from the same
  // authority.
  std::optional<Credentials> credentials;
  // Pinned keys, as fingerprints. If a set is given, only its keys and this member's own are
  // accepted.
  std::optional<std::set<std::string>> peers;
  std::optional<std::set<std::string>> dealers;
};

// The settings on which workers must agree before they compute together. Each key describes its
// setting in words that suit an error message.
using Terms = std::map<std::string, std::string>;

}  // namespace tributary

#endif  // TRIBUTARY_SECURE_IDENTITY_TRUST_H_

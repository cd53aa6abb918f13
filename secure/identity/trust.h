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
  // The code of the Error for one that is not accepted.
  static constexpr const char* kCode = "peer";

  // With these, every other member must have a certificate of the same authority, in its role.
  std::optional<Credentials> credentials;
  // Fingerprints of keys. If there is a set, no other key is accepted but the member's own.
  std::optional<std::set<std::string>> peers;
  std::optional<std::set<std::string>> dealers;
};

// What workers must agree on before they compute together, by what a user would call it.
using Terms = std::map<std::string, std::string>;

}  // namespace tributary

#endif  // TRIBUTARY_SECURE_IDENTITY_TRUST_H_

#include "secure/identity/identity.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "secure/identity/x509.h"

namespace tributary {

absl::StatusOr<Role> ParseRole(std::string_view text) {
  const auto* const found = std::ranges::find(kRoleNames, absl::AsciiStrToLower(text));
  if (found != kRoleNames.end()) return static_cast<Role>(found - kRoleNames.begin());
  return Refused("'", text, "' is not a role; they are ", absl::StrJoin(kRoleNames, ", "));
}

absl::Status CheckName(std::string_view name) {
  constexpr size_t kLongest = 64;
  const auto is_allowed = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(".-_@", c);
  };
  if (!name.empty() && name.size() <= kLongest && absl::ascii_isalnum(name[0]) &&
      std::ranges::all_of(name, is_allowed)) {
    return absl::OkStatus();
  }
  return Refused("a certificate's name has up to ", kLongest,
                 " letters, digits and .-_@, and starts with a letter or a digit");
}

absl::StatusOr<Identity> ReadIdentity(std::string_view pem) {
  TRIB_ASSIGN_OR_RETURN(const x509::Certificate certificate, x509::ParseCertificate(pem));
  return x509::IdentityOf(*certificate);
}

}  // namespace tributary

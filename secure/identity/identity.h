#ifndef TRIBUTARY_SECURE_IDENTITY_IDENTITY_H_
#define TRIBUTARY_SECURE_IDENTITY_IDENTITY_H_

#include <array>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tributary {

enum class Role { kServer, kWorker, kAnalyst, kAdministrator, kDealer };

// The name of each Role, indexed by its value.
inline constexpr auto kRoleNames =
    std::to_array<std::string_view>({"server", "worker", "analyst", "administrator", "dealer"});

inline std::string_view NameOf(Role role) { return kRoleNames[static_cast<int>(role)]; }
absl::StatusOr<Role> ParseRole(std::string_view text);

// A name has up to 64 letters, digits and `.-_@`, and starts with a letter or a digit.
absl::Status CheckName(std::string_view name);

// The holder of a certificate, as the certificate describes it.
struct Identity {
  std::string name;
  Role role;
  std::string serial;  // In hexadecimal.
  absl::Time expires;
};

// Reads the first certificate of `pem`. It does not check who signed it.
absl::StatusOr<Identity> ReadIdentity(std::string_view pem);

}  // namespace tributary

#endif  // TRIBUTARY_SECURE_IDENTITY_IDENTITY_H_

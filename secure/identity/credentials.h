#ifndef TRIBUTARY_SECURE_IDENTITY_CREDENTIALS_H_
#define TRIBUTARY_SECURE_IDENTITY_CREDENTIALS_H_

#include <filesystem>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "secure/identity/identity.h"

namespace tributary {

// A process's private key, its certificate and its authority's, as read from one folder.
struct Credentials {
  static constexpr const char* kKeyFile = "key.pem";
  static constexpr const char* kRequestFile = "request.pem";
  static constexpr const char* kCertificateFile = "certificate.pem";
  static constexpr const char* kAuthorityFile = "authority.pem";
  static constexpr const char* kRevokedFile = "revoked.pem";

  // Refuses a folder that lacks a file, or whose files do not belong together.
  static absl::StatusOr<Credentials> Load(const std::filesystem::path& folder);

  // Refuses a holder whose certificate has expired or is revoked. It may be `self`.
  absl::Status CheckValidity(const Identity& holder) const;

  // These are in PEM format.
  std::string key;
  std::string certificate;
  std::string authority;

  Identity self;
  std::set<std::string> revoked;  // Serial numbers.
};

// Whether `status` is CheckValidity's refusal of a revoked certificate, from this process or from
// the other end of a call.
bool IsRevocationError(const absl::Status& status);

}  // namespace tributary

#endif  // TRIBUTARY_SECURE_IDENTITY_CREDENTIALS_H_

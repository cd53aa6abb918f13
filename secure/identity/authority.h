#ifndef TRIBUTARY_SECURE_IDENTITY_AUTHORITY_H_
#define TRIBUTARY_SECURE_IDENTITY_AUTHORITY_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "secure/identity/identity.h"

// A consortium's own certificate authority. Each function works on folders, as `trib cert` does.
namespace tributary {

// Creates an authority, and returns its key's fingerprint. Refuses a folder that already has one.
absl::StatusOr<std::string> CreateAuthority(const std::filesystem::path& folder,
                                            const std::string& name, absl::Duration lifetime);

// Makes a private key in `folder` unless there is one, and a request to certify it. Returns the
// key's fingerprint.
absl::StatusOr<std::string> RequestCertificate(const std::filesystem::path& folder,
                                               const std::string& name, Role role);

struct Signing {
  std::filesystem::path request;
  // The request must ask for this name and role. It comes from someone else, so the signer states
  // them independently.
  std::string name;
  Role role;
  absl::Duration lifetime;
  // The folder that receives the certificate, the authority's certificate and the revocation list.
  std::filesystem::path output;
};

struct Issued {
  Identity identity;
  std::string fingerprint;
};

// Issues a certificate, which expires no later than the authority does. Refuses a revoked key.
absl::StatusOr<Issued> SignRequest(const std::filesystem::path& authority, const Signing& signing);

// Adds every certificate that was issued with that name or serial number to the authority's
// revocation list, and returns them.
absl::StatusOr<std::vector<Identity>> Revoke(const std::filesystem::path& authority,
                                             const std::string& name_or_serial);

// Copies the authority's revocation list into a folder of credentials that it issued.
absl::Status PublishRevocations(const std::filesystem::path& authority,
                                const std::filesystem::path& folder);

}  // namespace tributary

#endif  // TRIBUTARY_SECURE_IDENTITY_AUTHORITY_H_

#include "secure/identity/credentials.h"

#include <openssl/err.h>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "secure/identity/x509.h"

namespace tributary {
namespace {

// A worker looks for these words in a server's refusal.
constexpr std::string_view kIsRevoked = " is revoked";

}  // namespace

absl::StatusOr<Credentials> Credentials::Load(const std::filesystem::path& folder) {
  const absl::Cleanup clear = ERR_clear_error;
  const std::filesystem::path file = folder / kCertificateFile;
  if (!FileExists(file)) {
    return Refused(Option("tls"), ": there is no ", file.string(), "\nhelp: ",
                   FileExists(folder / kRequestFile)
                       ? "have request.pem signed with trib cert sign, and put what that gives here"
                       : "make the folder with trib cert request and trib cert sign");
  }
  TRIB_ASSIGN_OR_RETURN(const x509::Certificate certificate, x509::ReadCertificate(file));
  TRIB_ASSIGN_OR_RETURN(const x509::Key key, x509::ReadKey(folder / kKeyFile));
  TRIB_ASSIGN_OR_RETURN(const x509::Certificate authority,
                        x509::ReadCertificate(folder / kAuthorityFile));
  if (X509_check_private_key(certificate.get(), key.get()) != 1)
    return Refused(file.string(), " is not for the ", kKeyFile, " beside it");
  if (X509_verify(certificate.get(), X509_get0_pubkey(authority.get())) != 1)
    return Refused(file.string(), " was not signed by the ", kAuthorityFile, " beside it");
  TRIB_ASSIGN_OR_RETURN(const x509::RevocationList list,
                        x509::ReadRevocationList(folder / kRevokedFile, *authority));

  Credentials credentials{x509::Pem(*key), x509::Pem(*certificate), x509::Pem(*authority)};
  TRIB_ASSIGN_OR_RETURN(credentials.self, x509::IdentityOf(*certificate));
  const auto* const entries = X509_CRL_get_REVOKED(list.get());
  for (int i = 0; i < sk_X509_REVOKED_num(entries); ++i) {
    credentials.revoked.insert(
        x509::Hexadecimal(*X509_REVOKED_get0_serialNumber(sk_X509_REVOKED_value(entries, i))));
  }
  return credentials;
}

absl::Status Credentials::CheckValidity(const Identity& holder) const {
  const std::string whose =
      absl::StrCat("the certificate of ", NameOf(holder.role), " ", holder.name);
  if (revoked.contains(holder.serial)) return Refused(whose, kIsRevoked);
  if (absl::Now() < holder.expires) return absl::OkStatus();
  return Refused(whose, " expired at ",
                 absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", holder.expires, absl::UTCTimeZone()));
}

bool IsRevocationError(const absl::Status& status) {
  return status.message().ends_with(kIsRevoked);
}

}  // namespace tributary

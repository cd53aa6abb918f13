#include "secure/identity/authority.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/folders.h"
#include "base/status_macros.h"
#include "secure/identity/credentials.h"
#include "secure/identity/x509.h"

namespace tributary {
namespace {

using x509::Owned;
using Name = Owned<X509_NAME, X509_NAME_free>;
using Time = Owned<ASN1_TIME, ASN1_TIME_free>;
using Extensions = std::initializer_list<std::pair<int, std::string>>;

constexpr const char* kAuthorityKeyFile = "authority-key.pem";
constexpr const char* kIssuedFolder = "issued";
// A certificate is valid from this long before it is signed, for clocks that run behind.
constexpr absl::Duration kClockSkew = absl::Hours(1);
constexpr int kSerialBits = 120;
// This is the strength of a 2,048-bit RSA key.
constexpr int kLeastSecurityBits = 112;

// OpenSSL builds objects from valid parts unless memory runs out.
void Must(bool succeeded) {
  if (!succeeded) throw std::bad_alloc();
}

absl::Status Save(const std::filesystem::path& path, const auto& object,
                  Readers readers = Readers::kAnyone) {
  return ReplaceFile(path, absl::Cord(x509::Pem(object)), readers);
}

// Other kinds of key cannot sign a SHA-256 digest.
absl::Status CheckKind(const EVP_PKEY& key) {
  if (EVP_PKEY_is_a(&key, "EC") || EVP_PKEY_is_a(&key, "RSA")) return absl::OkStatus();
  return Refused("its key is neither ECDSA nor RSA");
}

absl::StatusOr<x509::Key> KeyAt(const std::filesystem::path& path) {
  if (FileExists(path)) {
    TRIB_ASSIGN_OR_RETURN(x509::Key key, x509::ReadKey(path));
    TRIB_RETURN_IF_ERROR(Annotate(CheckKind(*key), path.string()));
    return key;
  }
  x509::Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  Must(key != nullptr);
  TRIB_RETURN_IF_ERROR(Save(path, *key, Readers::kOwnerAlone));
  return key;
}

Name Subject(std::string_view name, std::string_view unit) {
  Name subject(X509_NAME_new());
  for (const auto& [field, text] : {std::pair("OU", unit), std::pair("CN", name)}) {
    Must(X509_NAME_add_entry_by_txt(subject.get(), field, MBSTRING_ASC,
                                    reinterpret_cast<const unsigned char*>(text.data()),
                                    static_cast<int>(text.size()), -1, 0));
  }
  return subject;
}

Time At(absl::Time time) { return Time(ASN1_TIME_set(nullptr, absl::ToTimeT(time))); }

// Without an `issuer`, the certificate is self-signed.
x509::Certificate Issue(const X509_NAME& subject, EVP_PKEY& key, absl::Duration lifetime,
                        Extensions extensions, X509* issuer, EVP_PKEY& signer) {
  x509::Certificate made(X509_new());
  X509* const certificate = made.get();
  const Owned<BIGNUM, BN_free> serial(BN_new());
  Must(BN_rand(serial.get(), kSerialBits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
       BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)));
  const Time end = At(absl::Now() + lifetime);
  const bool outlasts = issuer && ASN1_TIME_compare(end.get(), X509_get0_notAfter(issuer)) > 0;
  Must(X509_set_version(certificate, X509_VERSION_3) &&
       X509_set_subject_name(certificate, &subject) && X509_set_pubkey(certificate, &key) &&
       X509_set_issuer_name(certificate, issuer ? X509_get_subject_name(issuer) : &subject) &&
       X509_set1_notBefore(certificate, At(absl::Now() - kClockSkew).get()) &&
       X509_set1_notAfter(certificate, outlasts ? X509_get0_notAfter(issuer) : end.get()));
  X509V3_CTX context;
  X509V3_set_ctx(&context, issuer ? issuer : certificate, certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_nconf_nid(nullptr, &context, id, value.c_str()));
    Must(extension && X509_add_ext(certificate, extension.get(), -1));
  }
  Must(X509_sign(certificate, &signer, EVP_sha256()));
  return made;
}

absl::Status SignAndSave(X509_CRL& list, const X509& authority, EVP_PKEY& key,
                         const std::filesystem::path& folder) {
  Must(X509_CRL_set_version(&list, X509_CRL_VERSION_2) &&
       X509_CRL_set_issuer_name(&list, X509_get_subject_name(&authority)) &&
       X509_CRL_set1_lastUpdate(&list, At(absl::Now()).get()) &&
       X509_CRL_set1_nextUpdate(&list, X509_get0_notAfter(&authority)) && X509_CRL_sort(&list) &&
       X509_CRL_sign(&list, &key, EVP_sha256()));
  return Save(folder / Credentials::kRevokedFile, list);
}

struct Authority {
  static absl::StatusOr<Authority> Open(const std::filesystem::path& path) {
    if (!FileExists(path / kAuthorityKeyFile))
      return Refused(path.string(), " holds no authority\nhelp: make one with trib cert ca");
    TRIB_ASSIGN_OR_RETURN(ClaimedFolder folder, ClaimedFolder::Claim(path, "another trib cert"));
    Authority authority{std::move(folder)};
    TRIB_ASSIGN_OR_RETURN(authority.key, x509::ReadKey(path / kAuthorityKeyFile));
    TRIB_ASSIGN_OR_RETURN(authority.certificate,
                          x509::ReadCertificate(path / Credentials::kAuthorityFile));
    TRIB_ASSIGN_OR_RETURN(
        authority.revoked,
        x509::ReadRevocationList(path / Credentials::kRevokedFile, *authority.certificate));
    std::error_code none_yet;
    for (const auto& file : std::filesystem::directory_iterator(path / kIssuedFolder, none_yet)) {
      if (file.path().extension() != ".pem") continue;
      TRIB_ASSIGN_OR_RETURN(authority.issued.emplace_back(), x509::ReadCertificate(file.path()));
    }
    return authority;
  }

  bool HasRevoked(const X509& one) const {
    return X509_CRL_get0_by_serial(revoked.get(), nullptr, X509_get0_serialNumber(&one)) > 0;
  }

  ClaimedFolder folder;
  x509::Key key;
  x509::Certificate certificate;
  x509::RevocationList revoked;
  std::vector<x509::Certificate> issued;
};

absl::Status CheckRequest(X509_REQ& request, const Signing& signing, const Authority& authority) {
  EVP_PKEY* const key = X509_REQ_get0_pubkey(&request);
  if (key == nullptr || X509_REQ_verify(&request, key) != 1)
    return Refused("it is not signed by its own key");
  TRIB_RETURN_IF_ERROR(CheckKind(*key));
  if (EVP_PKEY_get_security_bits(key) < kLeastSecurityBits) return Refused("its key is too short");
  TRIB_ASSIGN_OR_RETURN(const Identity asked,
                        x509::IdentityOf(*X509_REQ_get_subject_name(&request)));
  if (asked.name != signing.name || asked.role != signing.role) {
    return Refused("it asks to be ", NameOf(asked.role), " ", asked.name, ", not ",
                   NameOf(signing.role), " ", signing.name);
  }
  for (const x509::Certificate& earlier : authority.issued) {
    if (authority.HasRevoked(*earlier) && EVP_PKEY_eq(X509_get0_pubkey(earlier.get()), key) == 1) {
      return Refused(
          "its key had a certificate that was revoked\nhelp: run trib cert request in a new "
          "folder");
    }
  }
  return absl::OkStatus();
}

// Refuses a folder of credentials under another authority, which our files would break.
absl::Status CheckBelongs(const std::filesystem::path& folder, const X509& authority) {
  TRIB_ASSIGN_OR_RETURN(const x509::Certificate theirs,
                        x509::ReadCertificate(folder / Credentials::kAuthorityFile));
  if (X509_cmp(theirs.get(), &authority) == 0) return absl::OkStatus();
  return Refused(folder.string(), " belongs to another authority");
}

// A certificate may replace only one that this authority issued, and must fit a key beside it.
absl::Status CheckReplaceable(const std::filesystem::path& folder, const X509& authority,
                              const EVP_PKEY& key) {
  if (FileExists(folder / Credentials::kAuthorityFile))
    TRIB_RETURN_IF_ERROR(CheckBelongs(folder, authority));
  if (const std::filesystem::path file = folder / Credentials::kRevokedFile;
      FileExists(file) && !FileExists(folder / Credentials::kAuthorityFile))
    TRIB_RETURN_IF_ERROR(x509::ReadRevocationList(file, authority).status());
  const std::filesystem::path file = folder / Credentials::kCertificateFile;
  if (!FileExists(file)) return absl::OkStatus();
  const absl::StatusOr<x509::Certificate> earlier = x509::ReadCertificate(file);
  if (!earlier.ok() || X509_verify(earlier->get(), X509_get0_pubkey(&authority)) != 1)
    return Refused(file.string(), " is not from this authority, and would be replaced");
  const absl::StatusOr<x509::Key> own = x509::ReadKey(folder / Credentials::kKeyFile);
  if (!own.ok() || EVP_PKEY_eq(own->get(), &key) == 1) return absl::OkStatus();
  return Refused(folder.string(), " has another holder's key, whose certificate would be replaced");
}

}  // namespace

absl::StatusOr<std::string> CreateAuthority(const std::filesystem::path& folder,
                                            const std::string& name, absl::Duration lifetime) {
  TRIB_RETURN_IF_ERROR(CheckName(name));
  TRIB_ASSIGN_OR_RETURN(const ClaimedFolder claim,
                        ClaimedFolder::Claim(folder, "another trib cert"));
  if (FileExists(folder / Credentials::kAuthorityFile))
    return Refused(folder.string(), " has an authority already");
  TRIB_ASSIGN_OR_RETURN(const x509::Key key, KeyAt(folder / kAuthorityKeyFile));
  const x509::Certificate certificate =
      Issue(*Subject(name, "authority"), *key, lifetime,
            {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
             {NID_key_usage, "critical,keyCertSign,cRLSign"},
             {NID_subject_key_identifier, "hash"}},
            nullptr, *key);
  TRIB_RETURN_IF_ERROR(
      SignAndSave(*x509::RevocationList(X509_CRL_new()), *certificate, *key, folder));
  TRIB_RETURN_IF_ERROR(Save(folder / Credentials::kAuthorityFile, *certificate));
  return x509::Fingerprint(*key);
}

absl::StatusOr<std::string> RequestCertificate(const std::filesystem::path& folder,
                                               const std::string& name, Role role) {
  TRIB_RETURN_IF_ERROR(CheckName(name));
  TRIB_RETURN_IF_ERROR(MakeFolder(folder));
  TRIB_ASSIGN_OR_RETURN(const x509::Key key, KeyAt(folder / Credentials::kKeyFile));
  const x509::Request request(X509_REQ_new());
  Must(X509_REQ_set_subject_name(request.get(), Subject(name, NameOf(role)).get()) &&
       X509_REQ_set_pubkey(request.get(), key.get()) &&
       X509_REQ_sign(request.get(), key.get(), EVP_sha256()));
  TRIB_RETURN_IF_ERROR(Save(folder / Credentials::kRequestFile, *request));
  return x509::Fingerprint(*key);
}

absl::StatusOr<Issued> SignRequest(const std::filesystem::path& authority, const Signing& signing) {
  TRIB_ASSIGN_OR_RETURN(const Authority signer, Authority::Open(authority));
  TRIB_ASSIGN_OR_RETURN(const x509::Request request, x509::ReadRequest(signing.request));
  TRIB_RETURN_IF_ERROR(Annotate(CheckRequest(*request, signing, signer), signing.request.string()));

  // Only the request's key is used, so a request cannot add rights to its certificate.
  EVP_PKEY& key = *X509_REQ_get0_pubkey(request.get());
  TRIB_RETURN_IF_ERROR(CheckReplaceable(signing.output, *signer.certificate, key));
  const x509::Certificate certificate =
      Issue(*Subject(signing.name, NameOf(signing.role)), key, signing.lifetime,
            {{NID_basic_constraints, "critical,CA:FALSE"},
             {NID_key_usage, "critical,digitalSignature"},
             {NID_ext_key_usage, signing.role == Role::kServer ? "serverAuth" : "clientAuth"},
             {NID_authority_key_identifier, "keyid"},
             {NID_subject_alt_name, "DNS:" + signing.name}},
            signer.certificate.get(), *signer.key);
  TRIB_ASSIGN_OR_RETURN(Identity identity, x509::IdentityOf(*certificate));
  // The record comes first, since only a certificate on record can be revoked.
  TRIB_RETURN_IF_ERROR(MakeFolder(authority / kIssuedFolder));
  TRIB_RETURN_IF_ERROR(
      Save(authority / kIssuedFolder / absl::StrCat(identity.name, ".", identity.serial, ".pem"),
           *certificate));
  TRIB_RETURN_IF_ERROR(MakeFolder(signing.output));
  TRIB_RETURN_IF_ERROR(Save(signing.output / Credentials::kAuthorityFile, *signer.certificate));
  TRIB_RETURN_IF_ERROR(Save(signing.output / Credentials::kRevokedFile, *signer.revoked));
  TRIB_RETURN_IF_ERROR(Save(signing.output / Credentials::kCertificateFile, *certificate));
  return Issued{std::move(identity), x509::Fingerprint(key)};
}

absl::StatusOr<std::vector<Identity>> Revoke(const std::filesystem::path& authority,
                                             const std::string& name_or_serial) {
  TRIB_ASSIGN_OR_RETURN(const Authority signer, Authority::Open(authority));
  std::vector<Identity> holders;
  for (const x509::Certificate& certificate : signer.issued) {
    TRIB_ASSIGN_OR_RETURN(Identity holder, x509::IdentityOf(*certificate));
    if (holder.name != name_or_serial && !absl::EqualsIgnoreCase(holder.serial, name_or_serial))
      continue;
    holders.push_back(std::move(holder));
    if (signer.HasRevoked(*certificate)) continue;
    X509_REVOKED* const entry = X509_REVOKED_new();
    Must(entry && X509_REVOKED_set_serialNumber(entry, X509_get_serialNumber(certificate.get())) &&
         X509_REVOKED_set_revocationDate(entry, At(absl::Now()).get()) &&
         X509_CRL_add0_revoked(signer.revoked.get(), entry));
  }
  if (holders.empty())
    return Refused("this authority has issued no certificate with the name or serial number ",
                   name_or_serial);
  TRIB_RETURN_IF_ERROR(SignAndSave(*signer.revoked, *signer.certificate, *signer.key, authority));
  return holders;
}

absl::Status PublishRevocations(const std::filesystem::path& authority,
                                const std::filesystem::path& folder) {
  TRIB_ASSIGN_OR_RETURN(const Authority signer, Authority::Open(authority));
  TRIB_RETURN_IF_ERROR(CheckBelongs(folder, *signer.certificate));
  return Save(folder / Credentials::kRevokedFile, *signer.revoked);
}

}  // namespace tributary

#include "secure/identity/x509.h"

#include <openssl/err.h>

#include <ctime>

#include "base/error.h"
#include "base/files.h"
#include "base/sha256.h"
#include "base/status_macros.h"

namespace tributary::x509 {
namespace {

constexpr int64_t kMaxFileBytes = 16 << 20;

using Bio = Owned<BIO, BIO_free>;

// Without this OpenSSL would ask the terminal for the password of an encrypted key.
int NoPassword(char* /*buffer*/, int /*size*/, int /*is_writing*/, void* /*data*/) { return -1; }

template <typename Object, auto kRead>
absl::StatusOr<Object> Parse(std::string_view pem, std::string_view source, const char* what) {
  const Bio bio(BIO_new_mem_buf(pem.empty() ? "" : pem.data(), static_cast<int>(pem.size())));
  Object object(kRead(bio.get(), nullptr, NoPassword, nullptr));
  // An error left in this thread's queue would be blamed on its next TLS call.
  ERR_clear_error();
  if (object == nullptr) return Refused(source, " does not hold ", what, " in PEM form");
  return object;
}

template <typename Object, auto kRead>
absl::StatusOr<Object> Read(const std::filesystem::path& path, const char* what) {
  TRIB_ASSIGN_OR_RETURN(const std::string pem, ReadFile(path, kMaxFileBytes));
  return Parse<Object, kRead>(pem, path.string(), what);
}

template <typename Write>
std::string Written(const Write& write) {
  const Bio bio(BIO_new(BIO_s_mem()));
  if (bio == nullptr || write(bio.get()) <= 0) throw std::bad_alloc();
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(bio.get(), &data);
  return {data, size};
}

std::string Attribute(const X509_NAME& subject, int attribute) {
  const int index = X509_NAME_get_index_by_NID(&subject, attribute, -1);
  if (index < 0) return "";
  const ASN1_STRING* const text = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(&subject, index));
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
          static_cast<size_t>(ASN1_STRING_length(text))};
}

}  // namespace

absl::StatusOr<Certificate> ParseCertificate(std::string_view pem) {
  return Parse<Certificate, PEM_read_bio_X509>(pem, "the text", "a certificate");
}

absl::StatusOr<Key> ParseKey(std::string_view pem) {
  return Parse<Key, PEM_read_bio_PrivateKey>(pem, "the text", "a private key");
}

absl::StatusOr<Key> ReadKey(const std::filesystem::path& path) {
  return Read<Key, PEM_read_bio_PrivateKey>(path, "a private key without a password");
}

absl::StatusOr<Certificate> ReadCertificate(const std::filesystem::path& path) {
  return Read<Certificate, PEM_read_bio_X509>(path, "a certificate");
}

absl::StatusOr<Request> ReadRequest(const std::filesystem::path& path) {
  return Read<Request, PEM_read_bio_X509_REQ>(path, "a certificate request");
}

absl::StatusOr<RevocationList> ReadRevocationList(const std::filesystem::path& path,
                                                  const X509& authority) {
  TRIB_ASSIGN_OR_RETURN(RevocationList list,
                        Read<RevocationList, PEM_read_bio_X509_CRL>(path, "a revocation list"));
  if (X509_CRL_verify(list.get(), X509_get0_pubkey(&authority)) == 1) return list;
  ERR_clear_error();
  return Refused(path.string(), " is from another authority");
}

std::string Pem(const EVP_PKEY& key) {
  return Written([&](BIO* bio) {
    return PEM_write_bio_PrivateKey(bio, &key, nullptr, nullptr, 0, nullptr, nullptr);
  });
}

std::string Pem(const X509& certificate) {
  return Written([&](BIO* bio) { return PEM_write_bio_X509(bio, &certificate); });
}

std::string Pem(const X509_REQ& request) {
  return Written([&](BIO* bio) { return PEM_write_bio_X509_REQ(bio, &request); });
}

std::string Pem(const X509_CRL& list) {
  return Written([&](BIO* bio) { return PEM_write_bio_X509_CRL(bio, &list); });
}

absl::StatusOr<Identity> IdentityOf(const X509_NAME& subject) {
  Identity identity{Attribute(subject, NID_commonName)};
  TRIB_RETURN_IF_ERROR(CheckName(identity.name));
  const absl::StatusOr<Role> role = ParseRole(Attribute(subject, NID_organizationalUnitName));
  if (!role.ok()) return Refused("the certificate of ", identity.name, " gives no role");
  identity.role = *role;
  return identity;
}

absl::StatusOr<Identity> IdentityOf(const X509& certificate) {
  TRIB_ASSIGN_OR_RETURN(Identity identity, IdentityOf(*X509_get_subject_name(&certificate)));
  identity.serial = Hexadecimal(*X509_get0_serialNumber(&certificate));
  std::tm end{};
  if (ASN1_TIME_to_tm(X509_get0_notAfter(&certificate), &end) != 1)
    return Refused("the certificate of ", identity.name, " gives no date of expiry");
  identity.expires = absl::FromTM(end, absl::UTCTimeZone());
  return identity;
}

std::string Hexadecimal(const ASN1_INTEGER& serial) {
  return Written([&](BIO* bio) { return i2a_ASN1_INTEGER(bio, &serial); });
}

std::string Fingerprint(const EVP_PKEY& key) {
  return Sha256(absl::Cord(Written([&](BIO* bio) { return i2d_PUBKEY_bio(bio, &key); })));
}

}  // namespace tributary::x509

#ifndef TRIBUTARY_SECURE_IDENTITY_X509_H_
#define TRIBUTARY_SECURE_IDENTITY_X509_H_

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "secure/identity/identity.h"

// Owning pointers to OpenSSL's objects, and functions that read and write them as PEM.
namespace tributary::x509 {

template <auto kFree>
struct Freer {
  template <typename T>
  void operator()(T* object) const {
    kFree(object);
  }
};
template <typename T, auto kFree>
using Owned = std::unique_ptr<T, Freer<kFree>>;

using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Certificate = Owned<X509, X509_free>;
using Request = Owned<X509_REQ, X509_REQ_free>;
using RevocationList = Owned<X509_CRL, X509_CRL_free>;

absl::StatusOr<Certificate> ParseCertificate(std::string_view pem);
absl::StatusOr<Key> ParseKey(std::string_view pem);

// Each of these refuses a file that holds something else, and names the file in its message.
absl::StatusOr<Key> ReadKey(const std::filesystem::path& path);
absl::StatusOr<Certificate> ReadCertificate(const std::filesystem::path& path);
absl::StatusOr<Request> ReadRequest(const std::filesystem::path& path);
// Also refuses one that `authority` did not sign.
absl::StatusOr<RevocationList> ReadRevocationList(const std::filesystem::path& path,
                                                  const X509& authority);

std::string Pem(const EVP_PKEY& key);
std::string Pem(const X509& certificate);
std::string Pem(const X509_REQ& request);
std::string Pem(const X509_CRL& list);

// The common name is the name, and the organisational unit is the role.
absl::StatusOr<Identity> IdentityOf(const X509_NAME& subject);
absl::StatusOr<Identity> IdentityOf(const X509& certificate);

std::string Hexadecimal(const ASN1_INTEGER& serial);
// Returns a SHA-256 of the public key. Two people can compare it to confirm that they mean the same
// key.
std::string Fingerprint(const EVP_PKEY& key);

}  // namespace tributary::x509

#endif  // TRIBUTARY_SECURE_IDENTITY_X509_H_

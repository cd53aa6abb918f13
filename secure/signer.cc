#include "secure/signer.h"

#include <openssl/err.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/error.h"
#include "base/options.h"
#include "secure/ciphers.h"

namespace tributary {
namespace {

std::string Message(std::string_view purpose, const v1::Signed& statement) {
  return absl::StrCat("tributary ", purpose, "\n", statement.body());
}

template <typename T>
T Require(absl::StatusOr<T> result) {
  if (!result.ok()) throw Error(Trust::kCode, result.status().message());
  return *std::move(result);
}

}  // namespace

Signer::Signer(Trust trust) : trust_(std::move(trust)) {
  if (!trust_.credentials && (trust_.peers || trust_.dealers))
    throw Error(Trust::kCode, "keys are pinned, but with ", Option("insecure"),
                " no one shows a key");
  if (!trust_.credentials) return;
  key_ = Require(x509::ParseKey(trust_.credentials->key));
  authority_ = Require(x509::ParseCertificate(trust_.credentials->authority));
  fingerprint_ = x509::Fingerprint(*key_);
}

v1::Signed Signer::Sign(std::string_view purpose, std::string body) const {
  v1::Signed statement;
  statement.set_body(std::move(body));
  if (trust_.credentials) {
    statement.set_certificate(trust_.credentials->certificate);
    statement.set_signature(tributary::Sign(Message(purpose, statement), *key_));
  }
  return statement;
}

std::string Signer::Verify(std::string_view purpose, const v1::Signed& statement, Role role,
                           const std::string& who) const {
  if (!trust_.credentials) return "";
  const absl::StatusOr<x509::Certificate> parsed = x509::ParseCertificate(statement.certificate());
  X509* const certificate = parsed.ok() ? parsed->get() : nullptr;
  if (certificate == nullptr || X509_verify(certificate, X509_get0_pubkey(authority_.get())) != 1 ||
      !IsSignedBy(Message(purpose, statement), statement.signature(),
                  *X509_get0_pubkey(certificate))) {
    ERR_clear_error();
    throw Error(Trust::kCode, who, " did not sign with a key of this authority's");
  }
  const Identity holder = Require(x509::IdentityOf(*certificate));
  const std::string named = absl::StrCat(who, " (", holder.name, ")");
  if (holder.role != role) throw Error(Trust::kCode, named, " has the role ", NameOf(holder.role));
  if (const absl::Status standing = trust_.credentials->CheckValidity(holder); !standing.ok())
    throw Error(Trust::kCode, standing.message());
  std::string key = x509::Fingerprint(*X509_get0_pubkey(certificate));
  const auto& pinned = role == Role::kDealer ? trust_.dealers : trust_.peers;
  if (!pinned || pinned->contains(key) || key == fingerprint_) return key;
  throw Error(Trust::kCode, named, " has the key ", key, ", which is not among the policy's ",
              role == Role::kDealer ? "dealers" : "peers");
}

}  // namespace tributary

#ifndef TRIBUTARY_SECURE_CIPHERS_H_
#define TRIBUTARY_SECURE_CIPHERS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "secure/channel.h"
#include "secure/identity/x509.h"

// OpenSSL's primitives, as the protocols use them. Each throws an Error if OpenSSL fails.
namespace tributary {

// An X25519 key.
class EphemeralKey {
 public:
  // Generates a key from the operating system's random source.
  EphemeralKey();
  // Makes the key whose private part is these 32 random bytes.
  explicit EphemeralKey(std::string_view private_part);

  std::string PublicPart() const;
  std::string SecretWith(std::string_view public_part) const;

 private:
  x509::Key key_;
};

// These return keys of the length that the ciphers below take. NewKey draws one from the operating
// system, and DeriveKey uses HKDF-SHA-256.
std::string NewKey();
std::string DeriveKey(std::string_view secret, std::string_view salt, std::string_view purpose);

std::string Sign(std::string_view message, EVP_PKEY& key);
bool IsSignedBy(std::string_view message, std::string_view signature, EVP_PKEY& key);

using CipherContext = x509::Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free>;

// AES-128 in counter mode.
class KeyStream final : public SharedRandomness {
 public:
  explicit KeyStream(std::string_view key);
  void Fill(void* bytes, size_t count) override;

 private:
  CipherContext context_;
};

// One direction of AES-128-GCM. A record's nonce is its number, so none can be dropped, repeated or
// moved unnoticed.
class RecordCipher {
 public:
  enum class Use { kOpen, kSeal };
  static constexpr size_t kTagBytes = 16;

  RecordCipher(std::string_view key, Use use);

  // Both work in place.
  void Seal(std::string& record);
  [[nodiscard]] bool Open(std::string& record);

 private:
  void Transform(char* bytes, size_t count);

  CipherContext context_;
  uint64_t records_ = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_SECURE_CIPHERS_H_

#include "secure/ciphers.h"

#include <openssl/err.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace tributary {
namespace {

constexpr size_t kKeyBytes = 16;
constexpr size_t kCurveBytes = 32;

using KeyContext = x509::Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free>;
using DigestContext = x509::Owned<EVP_MD_CTX, EVP_MD_CTX_free>;

const unsigned char* In(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* Out(void* bytes) { return static_cast<unsigned char*>(bytes); }
int Length(std::string_view bytes) { return static_cast<int>(bytes.size()); }

// An error left in this thread's queue would be blamed on its next TLS call.
bool Succeeded(bool result) {
  if (!result) ERR_clear_error();
  return result;
}

void Require(bool result, const char* action) {
  if (!Succeeded(result)) throw Error("secret-channel", "OpenSSL could not ", action);
}

CipherContext MakeCipher(const EVP_CIPHER* cipher, std::string_view key, bool encrypts) {
  constexpr std::array<unsigned char, EVP_MAX_IV_LENGTH> kStart{};
  CipherContext context(EVP_CIPHER_CTX_new());
  Require(context && EVP_CipherInit_ex2(context.get(), cipher, In(key), kStart.data(), encrypts,
                                        nullptr) == 1,
          "start a cipher");
  return context;
}

}  // namespace

EphemeralKey::EphemeralKey() : key_(EVP_PKEY_Q_keygen(nullptr, nullptr, "X25519")) {
  Require(key_ != nullptr, "make a key");
}

EphemeralKey::EphemeralKey(std::string_view private_part)
    : key_(EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nullptr, In(private_part),
                                        private_part.size())) {
  Require(key_ != nullptr, "make a key");
}

std::string EphemeralKey::PublicPart() const {
  std::string bytes(kCurveBytes, '\0');
  size_t length = bytes.size();
  Require(EVP_PKEY_get_raw_public_key(key_.get(), Out(bytes.data()), &length) == 1, "write a key");
  return bytes;
}

std::string EphemeralKey::SecretWith(std::string_view public_part) const {
  const x509::Key other(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr, In(public_part), public_part.size()));
  const KeyContext context(EVP_PKEY_CTX_new(key_.get(), nullptr));
  std::string secret(kCurveBytes, '\0');
  size_t length = secret.size();
  Require(other && context && EVP_PKEY_derive_init(context.get()) == 1 &&
              EVP_PKEY_derive_set_peer(context.get(), other.get()) == 1 &&
              EVP_PKEY_derive(context.get(), Out(secret.data()), &length) == 1,
          "agree on a key");
  return secret;
}

std::string NewKey() {
  std::string key(kKeyBytes, '\0');
  Require(RAND_priv_bytes(Out(key.data()), Length(key)) == 1, "draw a key");
  return key;
}

std::string DeriveKey(std::string_view secret, std::string_view salt, std::string_view purpose) {
  const KeyContext context(EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, nullptr));
  std::string key(kKeyBytes, '\0');
  size_t length = key.size();
  Require(context && EVP_PKEY_derive_init(context.get()) == 1 &&
              EVP_PKEY_CTX_set_hkdf_md(context.get(), EVP_sha256()) == 1 &&
              EVP_PKEY_CTX_set1_hkdf_key(context.get(), In(secret), Length(secret)) == 1 &&
              EVP_PKEY_CTX_set1_hkdf_salt(context.get(), In(salt), Length(salt)) == 1 &&
              EVP_PKEY_CTX_add1_hkdf_info(context.get(), In(purpose), Length(purpose)) == 1 &&
              EVP_PKEY_derive(context.get(), Out(key.data()), &length) == 1,
          "derive a key");
  return key;
}

std::string Sign(std::string_view message, EVP_PKEY& key) {
  const DigestContext context(EVP_MD_CTX_new());
  std::string signature(EVP_PKEY_get_size(&key), '\0');
  size_t length = signature.size();
  Require(context && EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, &key) == 1 &&
              EVP_DigestSign(context.get(), Out(signature.data()), &length, In(message),
                             message.size()) == 1,
          "sign");
  signature.resize(length);
  return signature;
}

bool IsSignedBy(std::string_view message, std::string_view signature, EVP_PKEY& key) {
  const DigestContext context(EVP_MD_CTX_new());
  return Succeeded(context &&
                   EVP_DigestVerifyInit(context.get(), nullptr, EVP_sha256(), nullptr, &key) == 1 &&
                   EVP_DigestVerify(context.get(), In(signature), signature.size(), In(message),
                                    message.size()) == 1);
}

KeyStream::KeyStream(std::string_view key) : context_(MakeCipher(EVP_aes_128_ctr(), key, true)) {}

void KeyStream::Fill(void* bytes, size_t count) {
  static constexpr std::array<unsigned char, 16 << 10> kZeros{};
  for (size_t done = 0; done < count; done += kZeros.size()) {
    int length = static_cast<int>(std::min(count - done, kZeros.size()));
    Require(
        EVP_EncryptUpdate(context_.get(), Out(bytes) + done, &length, kZeros.data(), length) == 1,
        "draw random bytes");
  }
}

RecordCipher::RecordCipher(std::string_view key, Use use)
    : context_(MakeCipher(EVP_aes_128_gcm(), key, use == Use::kSeal)) {}

void RecordCipher::Transform(char* bytes, size_t count) {
  constexpr int kSameDirection = -1;
  std::array<uint64_t, 2> nonce = {records_++, 0};
  int length = static_cast<int>(count);
  Require(EVP_CipherInit_ex2(context_.get(), nullptr, nullptr, Out(nonce.data()), kSameDirection,
                             nullptr) == 1 &&
              EVP_CipherUpdate(context_.get(), Out(bytes), &length, Out(bytes), length) == 1,
          "run a cipher");
}

void RecordCipher::Seal(std::string& record) {
  Transform(record.data(), record.size());
  std::array<char, kTagBytes> tag;
  int length = 0;
  Require(
      EVP_CipherFinal_ex(context_.get(), Out(tag.data()), &length) == 1 &&
          EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_GET_TAG, kTagBytes, tag.data()) == 1,
      "seal a record");
  record.append(tag.data(), tag.size());
}

bool RecordCipher::Open(std::string& record) {
  if (record.size() < kTagBytes) return false;
  const size_t bytes = record.size() - kTagBytes;
  Transform(record.data(), bytes);
  char* const tag = record.data() + bytes;
  int length = 0;
  const bool is_whole =
      Succeeded(EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_AEAD_SET_TAG, kTagBytes, tag) == 1 &&
                EVP_CipherFinal_ex(context_.get(), Out(tag), &length) == 1);
  record.resize(bytes);
  return is_whole;
}

}  // namespace tributary

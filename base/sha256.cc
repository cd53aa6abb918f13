#include "base/sha256.h"

#include <memory>
#include <new>

#include "absl/strings/escaping.h"
#include "openssl/evp.h"
#include "openssl/sha.h"

namespace tributary {

std::string Sha256(const absl::Cord& bytes) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  if (!context || !EVP_DigestInit(context.get(), EVP_sha256())) throw std::bad_alloc();
  for (const std::string_view chunk : bytes.Chunks()) {
    EVP_DigestUpdate(context.get(), chunk.data(), chunk.size());
  }
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  EVP_DigestFinal(context.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return absl::BytesToHexString(digest);
}

}  // namespace tributary

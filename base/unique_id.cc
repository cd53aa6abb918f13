#include "base/unique_id.h"

#include <openssl/rand.h>

#include <algorithm>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"

namespace tributary {
namespace {

constexpr int kBytes = 8;

}  // namespace

std::string NewUniqueId() {
  std::string bytes(kBytes, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), kBytes) != 1)
    throw std::runtime_error("the operating system gives no randomness");
  return absl::BytesToHexString(bytes);
}

bool IsUniqueId(std::string_view text) {
  return text.size() == 2 * kBytes && std::ranges::all_of(text, absl::ascii_isxdigit);
}

}  // namespace tributary

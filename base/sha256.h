#ifndef TRIBUTARY_BASE_SHA256_H_
#define TRIBUTARY_BASE_SHA256_H_

#include <string>

#include "absl/strings/cord.h"

namespace tributary {

// Returns the digest as 64 lower-case hexadecimal digits.
std::string Sha256(const absl::Cord& bytes);

}  // namespace tributary

#endif  // TRIBUTARY_BASE_SHA256_H_

#ifndef TRIBUTARY_SECURE_AGGREGATION_SHAMIR_H_
#define TRIBUTARY_SECURE_AGGREGATION_SHAMIR_H_

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "secure/ciphers.h"

// Shamir's (1979) threshold sharing, modulo 2^61 - 1.
namespace tributary::secure_sum {

// A secret of 183 bits, or one share of it.
using Seed = std::array<uint64_t, 3>;

inline std::string_view BytesOf(const Seed& seed) {
  return {reinterpret_cast<const char*>(seed.data()), sizeof(seed)};
}

Seed DrawSeed(KeyStream& randomness);

// Returns a share for each holder. Any `threshold` shares give the secret, and fewer reveal
// nothing.
std::vector<Seed> Split(const Seed& secret, int holders, int threshold, KeyStream& randomness);

struct Share {
  int holder;  // From 0.
  Seed value;
};
// Requires distinct holders.
Seed Combine(std::span<const Share> shares);

}  // namespace tributary::secure_sum

#endif  // TRIBUTARY_SECURE_AGGREGATION_SHAMIR_H_

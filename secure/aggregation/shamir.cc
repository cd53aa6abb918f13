#include "secure/aggregation/shamir.h"

#include <ranges>

#include "absl/numeric/int128.h"

namespace tributary::secure_sum {
namespace {

constexpr int kBits = 61;
constexpr uint64_t kPrime = (uint64_t{1} << kBits) - 1;

// a * b + c, for numbers below the prime.
uint64_t MultiplyAdd(uint64_t a, uint64_t b, uint64_t c = 0) {
  const absl::uint128 whole = absl::uint128(a) * b + c;
  return ((absl::Uint128Low64(whole) & kPrime) + absl::Uint128Low64(whole >> kBits)) % kPrime;
}

// By Fermat's little theorem.
uint64_t Inverse(uint64_t x) {
  uint64_t power = 1;
  for (uint64_t exponent = kPrime - 2; exponent > 0; exponent >>= 1, x = MultiplyAdd(x, x)) {
    if (exponent & 1) power = MultiplyAdd(power, x);
  }
  return power;
}

}  // namespace

Seed DrawSeed(KeyStream& randomness) {
  Seed seed;
  for (uint64_t& word : seed) {
    do {
      randomness.Fill(&word, sizeof(word));
      word &= kPrime;
    } while (word == kPrime);
  }
  return seed;
}

std::vector<Seed> Split(const Seed& secret, int holders, int threshold, KeyStream& randomness) {
  std::vector<Seed> coefficients = {secret};
  while (std::ssize(coefficients) < threshold) coefficients.push_back(DrawSeed(randomness));
  std::vector<Seed> shares(holders);
  for (const Seed& coefficient : std::views::reverse(coefficients)) {
    for (int holder = 0; holder < holders; ++holder) {
      for (size_t i = 0; i < coefficient.size(); ++i)
        shares[holder][i] = MultiplyAdd(shares[holder][i], holder + 1, coefficient[i]);
    }
  }
  return shares;
}

Seed Combine(std::span<const Share> shares) {
  Seed secret{};
  for (const Share& share : shares) {
    uint64_t above = 1, below = 1;
    for (const Share& other : shares) {
      if (&other == &share) continue;
      above = MultiplyAdd(above, other.holder + 1);
      below = MultiplyAdd(below, (kPrime + other.holder - share.holder) % kPrime);
    }
    const uint64_t weight = MultiplyAdd(above, Inverse(below));
    for (size_t i = 0; i < secret.size(); ++i)
      secret[i] = MultiplyAdd(share.value[i] % kPrime, weight, secret[i]);
  }
  return secret;
}

}  // namespace tributary::secure_sum

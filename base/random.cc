#include "base/random.h"

#include <cmath>
#include <numbers>

namespace tributary {
namespace {

constexpr uint64_t kGoldenGamma = 0x9E3779B97F4A7C15;

uint64_t Mix(uint64_t z) {
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

}  // namespace

uint64_t FoldKey(uint64_t key, uint64_t data) { return Mix(Mix(key + kGoldenGamma) + Mix(~data)); }

uint64_t FoldKey(uint64_t key, std::string_view data) {
  for (const unsigned char byte : data) key = FoldKey(key, byte);
  return FoldKey(key, data.size());
}

uint64_t RandomStream::Bits() { return Mix(state_ += kGoldenGamma); }

// Lemire 2019, "Fast random integer generation in an interval".
uint64_t RandomStream::Below(uint64_t bound) {
  while (true) {
    const __uint128_t product = static_cast<__uint128_t>(Bits()) * bound;
    const auto low = static_cast<uint64_t>(product);
    if (low >= bound || low >= -bound % bound) return product >> 64;
  }
}

// Box and Muller 1958.
double RandomStream::Normal() {
  const double radius = std::sqrt(-2 * std::log(1 - Uniform()));
  return radius * std::cos(2 * std::numbers::pi * Uniform());
}

}  // namespace tributary

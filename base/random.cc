#include "base/random.h"

#include "base/draw_arithmetic.h"

namespace tributary {

uint64_t FoldKey(uint64_t key, uint64_t data) { return draws::Fold(key, data); }

uint64_t FoldKey(uint64_t key, std::string_view data) {
  for (const unsigned char byte : data) key = FoldKey(key, byte);
  return FoldKey(key, data.size());
}

uint64_t RandomStream::Bits() { return draws::Mix(state_ += draws::kGoldenGamma); }

// Lemire 2019, "Fast random integer generation in an interval".
uint64_t RandomStream::Below(uint64_t bound) {
  while (true) {
    const __uint128_t product = static_cast<__uint128_t>(Bits()) * bound;
    const auto low = static_cast<uint64_t>(product);
    if (low >= bound || low >= -bound % bound) return product >> 64;
  }
}

double RandomStream::Normal() {
  const uint64_t first = Bits();
  return draws::Normal(first, Bits());
}

}  // namespace tributary

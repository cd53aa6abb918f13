#ifndef TRIBUTARY_SECURE_PRIVACY_NOISE_H_
#define TRIBUTARY_SECURE_PRIVACY_NOISE_H_

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/numeric/int128.h"
#include "secure/ciphers.h"

namespace tributary::privacy {

// Random numbers that no one can predict or repeat, from AES under a key from the operating system.
class SecretRandom {
 public:
  uint64_t Bits() {
    if (next_ == words_.size()) Refill();
    return words_[next_++];
  }
  // Uniform in [0, bound), without bias, as in Lemire (2019). Requires bound > 0.
  uint64_t Below(uint64_t bound) {
    while (true) {
      const absl::uint128 product = absl::uint128(Bits()) * bound;
      const uint64_t low = absl::Uint128Low64(product);
      if (low >= bound || low >= -bound % bound) return absl::Uint128High64(product);
    }
  }
  // Uniform in [0, 1), in steps of 2^-53.
  double Uniform() { return static_cast<double>(Bits() >> 11) * 0x1p-53; }
  // Returns true with probability exp(-x). The relative precision is the same for any x.
  bool Survives(double x);

 private:
  void Refill();

  KeyStream stream_{NewKey()};
  std::array<uint64_t, 512> words_;
  size_t next_ = words_.size();
};

// Gives each integer x with a probability in proportion to exp(-x² / 2σ²), as in Canonne, Kamath
// and Steinke (2020). It draws integers and only accepts or rejects them, so rounding changes a
// probability by about a part in 10^14, and cannot leave gaps that give a value away.
class DiscreteGaussian {
 public:
  static constexpr double kMaxDeviation = 0x1p56;

  // `deviation` is σ, from 0 to kMaxDeviation.
  explicit DiscreteGaussian(double deviation);

  // Adds an independent draw to each word, modulo 2^64.
  void AddTo(std::span<int64_t> words, SecretRandom& random) const;

 private:
  // A rectangle that covers the density over the integers from `start`. All strips and the tail
  // have the same area, which is at least the sum of the densities that they cover.
  struct Strip {
    int64_t start;
    uint64_t width;
    uint32_t surely;  // How many of 2^32 heights lie below the density across the whole strip.
  };

  double Density(int64_t x) const;
  double TailScale(int64_t start) const;
  double TailArea(int64_t start) const;
  // Returns a magnitude, or -1 if the attempt is rejected.
  int64_t Attempt(uint64_t bits, SecretRandom& random) const;
  int64_t AttemptTail(SecretRandom& random) const;

  double deviation_;
  double area_ = 0;
  std::vector<Strip> strips_;
  int64_t tail_ = 0;  // The first integer of the tail.
  uint64_t slot_mask_ = 0;
};

}  // namespace tributary::privacy

#endif  // TRIBUTARY_SECURE_PRIVACY_NOISE_H_

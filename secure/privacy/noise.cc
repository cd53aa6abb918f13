#include "secure/privacy/noise.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace tributary::privacy {
namespace {

// The number of strips is just below a power of two, so that few slots are empty.
constexpr double kStrips = 1010;
// Below this a strip would be narrower than a few integers.
constexpr double kLeastDeviationForStrips = 1 << 16;
constexpr int kSignBit = 31;

}  // namespace

void SecretRandom::Refill() {
  stream_.Fill(words_.data(), sizeof(words_));
  next_ = 0;
}

bool SecretRandom::Survives(double x) {
  while (x > 1) {
    if (Uniform() >= 1 / std::numbers::e) return false;
    x -= 1;
  }
  return Uniform() < std::exp(-x);
}

DiscreteGaussian::DiscreteGaussian(double deviation) : deviation_(deviation) {
  if (deviation_ == 0) return;
  area_ = deviation_ < kLeastDeviationForStrips
              ? TailArea(0)
              : deviation_ * std::sqrt(std::numbers::pi / 2) / kStrips;
  while (TailArea(tail_) > area_) {
    const auto width = static_cast<int64_t>(area_ / Density(tail_));
    const double lowest = Density(tail_ + width - 1) * static_cast<double>(width) / area_;
    strips_.push_back({tail_, static_cast<uint64_t>(width),
                       static_cast<uint32_t>(std::min(lowest * 0x1p32, 0x1p32 - 1))});
    tail_ += width;
  }
  slot_mask_ = std::bit_ceil(strips_.size() + 1) - 1;
}

double DiscreteGaussian::Density(int64_t x) const {
  const double z = static_cast<double>(x) / deviation_;
  return std::exp(-z * z / 2);
}

// The tail lies under an exponential of this scale, which touches the density at σ² / scale.
double DiscreteGaussian::TailScale(int64_t start) const {
  return std::max(1.0, deviation_ * deviation_ / std::max(static_cast<double>(start), deviation_));
}

double DiscreteGaussian::TailArea(int64_t start) const {
  const double scale = TailScale(start);
  const double z = deviation_ / scale;
  return std::exp(z * z / 2 - static_cast<double>(start) / scale) / -std::expm1(-1 / scale);
}

int64_t DiscreteGaussian::AttemptTail(SecretRandom& random) const {
  if (random.Uniform() * area_ >= TailArea(tail_)) return -1;
  const double scale = TailScale(tail_);
  const auto block = static_cast<int64_t>(scale);
  int64_t x = 0;
  do {
    x = static_cast<int64_t>(random.Below(block));
  } while (!random.Survives(static_cast<double>(x) / scale));
  while (x < INT64_MAX / 2 && random.Survives(static_cast<double>(block) / scale)) x += block;
  x += tail_;
  const double z = static_cast<double>(x) / deviation_ - deviation_ / scale;
  return random.Survives(z * z / 2) ? x : -1;
}

inline int64_t DiscreteGaussian::Attempt(uint64_t bits, SecretRandom& random) const {
  const uint64_t slot = bits & slot_mask_;
  if (slot >= strips_.size()) return slot == strips_.size() ? AttemptTail(random) : -1;
  const Strip& strip = strips_[slot];
  const int64_t x = strip.start + static_cast<int64_t>(random.Below(strip.width));
  const auto height = static_cast<uint32_t>(bits >> 32);
  if (height < strip.surely) return x;
  const double exactly = (height + random.Uniform()) * 0x1p-32;
  return exactly * area_ < Density(x) * static_cast<double>(strip.width) ? x : -1;
}

void DiscreteGaussian::AddTo(std::span<int64_t> words, SecretRandom& random) const {
  for (size_t i = 0; i < words.size() && deviation_ > 0;) {
    const uint64_t bits = random.Bits();
    const int64_t magnitude = Attempt(bits, random);
    const uint64_t is_negative = (bits >> kSignBit) & 1;
    // A negative zero is rejected, or zero would be drawn twice as often.
    if (magnitude < static_cast<int64_t>(is_negative)) continue;
    words[i] = static_cast<int64_t>(words[i] + ((magnitude ^ -is_negative) + is_negative));
    ++i;
  }
}

}  // namespace tributary::privacy

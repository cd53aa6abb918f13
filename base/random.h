#ifndef TRIBUTARY_BASE_RANDOM_H_
#define TRIBUTARY_BASE_RANDOM_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

namespace tributary {

// Derives the key of a sub-stream. Different `data` give unrelated keys.
uint64_t FoldKey(uint64_t key, uint64_t data);
uint64_t FoldKey(uint64_t key, std::string_view data);

// Reproducible random numbers from SplitMix64 (Steele, Lea and Flood 2014). The distributions are
// our own, because those of the standard library differ between its versions. The stream is
// predictable, so never use it for secrets.
class RandomStream {
 public:
  explicit RandomStream(uint64_t key) : state_(key) {}

  uint64_t Bits();
  // Uniform in [0, bound), without bias. Requires bound > 0.
  uint64_t Below(uint64_t bound);
  // Uniform in [0, 1).
  double Uniform() { return static_cast<double>(Bits() >> 11) * 0x1p-53; }
  double Normal();

  template <typename T>
  void Shuffle(std::span<T> items) {
    for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[Below(i)]);
  }

 private:
  uint64_t state_;
};

}  // namespace tributary

#endif  // TRIBUTARY_BASE_RANDOM_H_

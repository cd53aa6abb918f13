#ifndef TRIBUTARY_SECURE_SHARING_RING_RING_KERNELS_H_
#define TRIBUTARY_SECURE_SHARING_RING_RING_KERNELS_H_

#include <cstdint>

// The loops of the protocols, in the widest vector instructions that this processor has.
//
// Comparison is bit-sliced. Elements go in tiles of 512, and a plane of a tile is eight words that
// hold one bit of each of them.
namespace tributary::secret::kernels {

inline constexpr int64_t kTile = 512;
inline constexpr int64_t kPlaneWords = kTile / 64;
inline constexpr int kDigits = 16;
// The number of planes that describe a mask. For each of a word's four-bit digits there are 15,
// which say whether it is above 0, above 1, and so on up to 14. One more holds the word's top bit.
// In a signed word, that bit is not part of the last digit.
inline constexpr int64_t kMaskPlanes = kDigits * 15 + 1;

constexpr int64_t TilesOf(int64_t elements) { return (elements + kTile - 1) / kTile; }

// These locate an element's bit in a row of planes: the word that has it, and its place in that
// word.
constexpr int64_t WordOf(int64_t element) {
  return (element >> 9) * kPlaneWords + (element & (kPlaneWords - 1));
}
constexpr int PlaceOf(int64_t element) { return static_cast<int>(element >> 3 & 63); }

enum class Fold { kAdd, kSubtract, kXor };
// If `upper` is not null, it has the upper half of each total, and takes the carries.
void FoldInto(Fold fold, int64_t* total, const void* words, int64_t count,
              int64_t* upper = nullptr);

// Writes kMaskPlanes planes for each tile of `masks`.
void DescribeMasks(const int64_t* masks, int64_t count, bool has_sign, int64_t* planes);

// Rows of planes, each with one for every tile.
struct DigitPlanes {
  // kDigits rows each, `stride` words apart, in the bit-reversed order of the digits.
  int64_t* mask_is_above;
  int64_t* is_equal;
  int64_t stride;
  // One row: whether the signs differ. It is null for words that have no sign.
  int64_t* top;
};

// Takes shares of the planes that DescribeMasks wrote, and writes shares of how each digit of the
// mask compares with that of `opened - threshold`. The first party adds the public terms.
void CompareDigits(const int64_t* opened, int64_t count, int64_t threshold, const int64_t* planes,
                   bool is_first, DigitPlanes out);

}  // namespace tributary::secret::kernels

#endif  // TRIBUTARY_SECURE_SHARING_RING_RING_KERNELS_H_

#ifndef TRIBUTARY_SECURE_SHARING_RING_KERNELS_H_
#define TRIBUTARY_SECURE_SHARING_RING_KERNELS_H_

#include <array>
#include <cstdint>

// The loops of the protocols, in the widest vector instructions that this processor has.
//
// Comparison is bit-sliced. Elements go in tiles of 512, and a plane of a tile is eight words that
// hold one bit of each of them.
namespace tributary::secret::kernels {

inline constexpr int64_t kTile = 512;
inline constexpr int64_t kPlaneWords = kTile / 64;
inline constexpr int kDigits = 16;
// For each of a mask's four-bit digits, whether it is above 0, above 1, and so on to 14. Then the
// mask's top bit, which is no part of the last digit.
inline constexpr int64_t kMaskPlanes = kDigits * 15 + 1;

constexpr int64_t TilesOf(int64_t elements) { return (elements + kTile - 1) / kTile; }

enum class Fold { kAdd, kSubtract, kSubtractFrom, kSubtractHalves, kXor };
void FoldInto(Fold fold, int64_t* total, const void* words, int64_t count);

// Writes kMaskPlanes planes for each tile of `masks`.
void DescribeMasks(const int64_t* masks, int64_t count, int64_t* planes);

// Rows of planes, each with one for every tile.
struct DigitPlanes {
  // kDigits rows each, `stride` words apart, in the bit-reversed order of the digits.
  int64_t* mask_is_above;
  int64_t* is_equal;
  int64_t stride;
  // One row: whether the top bits differ.
  int64_t* top;
};

// From shares of what DescribeMasks wrote, shares of how each digit of the mask compares with that
// of `opened - threshold`. The first party adds the public terms.
void CompareDigits(const int64_t* opened, int64_t count, int64_t threshold, const int64_t* planes,
                   bool is_first, DigitPlanes out);

// Where an element's bit in `planes` is set, `whole - share`, and elsewhere `share`. If `wholes` is
// not null, it has a `whole` for each element.
void Complement(const int64_t* planes, const int64_t* shares, const int64_t* wholes, int64_t whole,
                int64_t count, int64_t* out);

// A share of x / 2^bits, from x + 2^62 + r and from shares of r's upper bits and of its top bit.
void Unshift(const int64_t* opened, const int64_t* upper, const int64_t* top, int bits,
             bool is_first, int64_t count, int64_t* out);

// Flips an element's bit in `planes` if `share + offset` has its top bit.
void FlipWhereTop(const int64_t* shares, int64_t offset, int64_t count, int64_t* planes);

// Writes each element's bit in `planes` as a number of 32 bits.
void Spread(const int64_t* planes, int64_t count, void* halves);

// One of two parties' share of x / 2^bits, for fewer than 32 bits. The carry into the top bit of
// x + 2^62 is the bit that `halves` are shares of, or its opposite where `flips` has a bit set.
void UnshiftPair(const int64_t* shares, const int64_t* flips, const void* halves, int bits,
                 bool is_first, int64_t count, int64_t* out);

// Adds `a * b + c * d` to `total`, element by element.
void AddProducts(const std::array<const int64_t*, 4>& abcd, int64_t count, int64_t* total);

}  // namespace tributary::secret::kernels

#endif  // TRIBUTARY_SECURE_SHARING_RING_KERNELS_H_

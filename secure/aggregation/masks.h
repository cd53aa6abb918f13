#ifndef TRIBUTARY_SECURE_AGGREGATION_MASKS_H_
#define TRIBUTARY_SECURE_AGGREGATION_MASKS_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "secure/aggregation/shamir.h"

namespace tributary::secure_sum {

// The arrays of one value, which are masked as if they were one.
using Words = std::vector<std::span<int64_t>>;

// An endless vector modulo 2^64: AES in counter mode, under a key that derives from `secret`.
struct Mask {
  std::string secret;
  bool is_subtracted = false;
};

// Derives a participant's X25519 key from its seed.
EphemeralKey KeyOf(const Seed& seed);
// The digest by which a participant's advert commits to the seed of its own mask.
std::string DigestOf(const Seed& seed);

// Returns the mask that `participant` has in common with `neighbour`. The neighbour's is its
// negation, so the two cancel in the total.
Mask PairMask(const EphemeralKey& key, int participant, int neighbour, std::string_view their_key);

// Adds the masks to `words`, a chunk at a time. The same masks expand to different values for each
// `roster` digest and for each `sum` of a stage.
void AddMasks(std::span<const Mask> masks, std::string_view roster, int64_t sum,
              const Words& words);

}  // namespace tributary::secure_sum

#endif  // TRIBUTARY_SECURE_AGGREGATION_MASKS_H_

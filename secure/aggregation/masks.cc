#include "secure/aggregation/masks.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "base/sha256.h"
#include "secure/sharing/ring/ring_kernels.h"

namespace tributary::secure_sum {
namespace {

// A chunk of the value and one of a mask stay in the first-level cache.
constexpr size_t kChunkWords = 1024;

}  // namespace

EphemeralKey KeyOf(const Seed& seed) {
  return EphemeralKey(DeriveKey(BytesOf(seed), "key", "low") +
                      DeriveKey(BytesOf(seed), "key", "high"));
}

std::string DigestOf(const Seed& seed) { return Sha256(absl::Cord(BytesOf(seed))); }

Mask PairMask(const EphemeralKey& key, int participant, int neighbour, std::string_view their_key) {
  return {key.SecretWith(their_key), participant > neighbour};
}

void AddMasks(std::span<const Mask> masks, std::string_view roster, int64_t sum,
              const Words& words) {
  using secret::kernels::Fold;
  const std::string purpose = absl::StrCat("mask ", sum);
  std::vector<KeyStream> streams;
  streams.reserve(masks.size());
  for (const Mask& mask : masks) streams.emplace_back(DeriveKey(mask.secret, roster, purpose));
  std::array<int64_t, kChunkWords> chunk;
  for (const std::span<int64_t> array : words) {
    for (size_t done = 0; done < array.size(); done += kChunkWords) {
      const auto count = static_cast<int64_t>(std::min(kChunkWords, array.size() - done));
      for (size_t i = 0; i < masks.size(); ++i) {
        streams[i].Fill(chunk.data(), count * sizeof(int64_t));
        secret::kernels::FoldInto(masks[i].is_subtracted ? Fold::kSubtract : Fold::kAdd,
                                  &array[done], chunk.data(), count);
      }
    }
  }
}

}  // namespace tributary::secure_sum

#ifndef TRIBUTARY_SECURE_SHARING_RING_WIDE_H_
#define TRIBUTARY_SECURE_SHARING_RING_WIDE_H_

#include <cstdint>
#include <utility>

#include "secure/sharing/ring/ring.h"

// The kind of a Ring: integers of 128 bits, kept as two dense tensors of their halves. It takes the
// ops that add, multiply and move elements. A dense int64 operand counts with its sign.
namespace tributary::secret {

using Int128 = __int128;
// Arithmetic that may wrap around is done in this type.
using Uint128 = unsigned __int128;

inline constexpr Int128 kWideInfinity = Int128{1} << kInfinityBits;

Ring FromHalves(Words low, Words high);
// Converts a dense int64 tensor to a Ring. Any other tensor is returned unchanged.
Ring Widen(const Tensor& x);
Ring WideScalar(Int128 value);

// The lower half of shares is a share modulo 2^64. The halves of a phantom are phantoms.
Words Low(const Ring& x);
Words High(const Ring& x);

// Reads the elements of a Ring, which must not be a phantom and must outlive this object.
class Elements {
 public:
  explicit Elements(const Ring& x)
      : low_(Low(x).data<uint64_t>()), high_(High(x).data<uint64_t>()) {}

  Uint128 operator[](int64_t i) const { return Uint128{high_[i]} << 64 | low_[i]; }

 private:
  const uint64_t* low_;
  const uint64_t* high_;
};

// A new Ring whose elements are `element(0)`, `element(1)` and so on, in row-major order.
template <typename Function>
Ring Generate(const Dims& dims, Function element) {
  Words low = AllocateWords(dims);
  Words high = AllocateWords(dims);
  uint64_t* __restrict const lows = low.mutable_data<uint64_t>();
  uint64_t* __restrict const highs = high.mutable_data<uint64_t>();
  for (int64_t i = 0, count = low.size(); i < count; ++i) {
    const auto value = static_cast<Uint128>(element(i));
    lows[i] = static_cast<uint64_t>(value);
    highs[i] = static_cast<uint64_t>(value >> 64);
  }
  return FromHalves(std::move(low), std::move(high));
}

// Like Generate, for Words.
template <typename Function>
Words GenerateWords(const Dims& dims, Function element) {
  Words words = AllocateWords(dims);
  uint64_t* __restrict const out = words.mutable_data<uint64_t>();
  for (int64_t i = 0, count = words.size(); i < count; ++i)
    out[i] = static_cast<uint64_t>(element(i));
  return words;
}

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_RING_WIDE_H_

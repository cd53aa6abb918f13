#ifndef TRIBUTARY_SECURE_SHARING_RING_STREAMS_H_
#define TRIBUTARY_SECURE_SHARING_RING_STREAMS_H_

#include <cstdint>

#include "secure/channel.h"
#include "secure/sharing/ring/ring.h"
#include "secure/sharing/ring/ring_kernels.h"

// Shares as streams of words, from common randomness or over a channel. The lower halves of a Ring
// all come before the upper ones.
namespace tributary::secret {

// How shares combine into their value: modulo 2^128 (a Ring), or modulo 2^64 or bit by bit (Words).
enum class Sharing { kRing, kWords, kBits };

constexpr int64_t WordsOf(Sharing sharing) { return sharing == Sharing::kRing ? 2 : 1; }

Ring Draw(SharedRandomness& randomness, const Dims& dims, Sharing sharing = Sharing::kRing);
Ring Receive(Channel& channel, int member, const Dims& dims, Sharing sharing);
// Writes a share to the channel, without flushing it.
void Send(Channel& channel, int member, const Ring& share);

// These fold the next words into a `total` that nothing else holds.
void DrawInto(SharedRandomness& randomness, kernels::Fold fold, Ring& total);
void ReceiveInto(Channel& channel, int member, kernels::Fold fold, Ring& total);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_RING_STREAMS_H_

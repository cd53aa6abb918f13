#ifndef TRIBUTARY_TRANSPORT_CHANNEL_ARGUMENTS_H_
#define TRIBUTARY_TRANSPORT_CHANNEL_ARGUMENTS_H_

#include <span>
#include <utility>

namespace tributary {

// The largest message that either end accepts. Payloads travel in chunks, so only a program, its
// JSON arguments and lists of clients' names can come near it.
inline constexpr int kMaxMessageBytes = 512 << 20;

// Returns the gRPC channel arguments that both ends of every connection set.
std::span<const std::pair<const char*, int>> SharedChannelArguments();

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_CHANNEL_ARGUMENTS_H_

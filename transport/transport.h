#ifndef TRIBUTARY_TRANSPORT_TRANSPORT_H_
#define TRIBUTARY_TRANSPORT_TRANSPORT_H_

#include <span>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace tributary {

// Only a program, its JSON arguments and lists of clients' names are not sent in chunks.
inline constexpr int kMaxMessageBytes = 512 << 20;

// gRPC's channel arguments that both ends of every connection set.
std::span<const std::pair<const char*, int>> SharedChannelArguments();

// HOST:PORT. A bare PORT or :PORT is on loopback. Anything else is refused.
absl::StatusOr<std::string> ParseAddress(const std::string& text);
std::string HostOf(const std::string& address);

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_TRANSPORT_H_

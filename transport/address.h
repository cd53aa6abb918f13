#ifndef TRIBUTARY_TRANSPORT_ADDRESS_H_
#define TRIBUTARY_TRANSPORT_ADDRESS_H_

#include <string>

#include "absl/status/statusor.h"

namespace tributary {

// Returns `text` as HOST:PORT. A bare PORT or :PORT is on loopback. Anything else is refused.
absl::StatusOr<std::string> ParseAddress(const std::string& text);

// Returns the HOST of HOST:PORT.
std::string HostOf(const std::string& address);

// Whether it is unix:/PATH, by which local workers reach their server.
bool IsSocketFile(const std::string& address);

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_ADDRESS_H_

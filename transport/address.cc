#include "transport/address.h"

#include <cstdint>

#include "absl/strings/numbers.h"
#include "base/error.h"

namespace tributary {

std::string HostOf(const std::string& address) { return address.substr(0, address.rfind(':')); }

bool IsSocketFile(const std::string& address) { return address.starts_with("unix:/"); }

absl::StatusOr<std::string> ParseAddress(const std::string& text) {
  if (IsSocketFile(text)) return text;
  const size_t colon = text.rfind(':');
  const std::string host = colon == std::string::npos ? "" : HostOf(text);
  const bool is_plain =
      host.find_first_of(host.starts_with('[') ? "/ " : "/: ") == std::string::npos;
  uint32_t port = 0;
  if (!is_plain || !absl::SimpleAtoi(text.substr(colon + 1), &port) || port > UINT16_MAX) {
    return Refused("'", text, "' is not an address; write HOST:PORT, such as 127.0.0.1:7470");
  }
  return absl::StrCat(host.empty() ? "127.0.0.1" : host, ":", port);
}

}  // namespace tributary

#ifndef TRIBUTARY_BASE_BYTE_COUNT_H_
#define TRIBUTARY_BASE_BYTE_COUNT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tributary {

// Formats a size for people, such as "12 bytes" or "3.1 MB".
std::string FormatBytes(int64_t bytes);

// Parses a number with an optional unit in any letter case, such as "500", "1.5 GB", "2GiB" or
// "4g".
std::optional<int64_t> ParseBytes(std::string_view text);

}  // namespace tributary

#endif  // TRIBUTARY_BASE_BYTE_COUNT_H_

#ifndef TRIBUTARY_DATA_FILES_UTF8_H_
#define TRIBUTARY_DATA_FILES_UTF8_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tributary {

absl::StatusOr<std::string> ToUtf8(std::string bytes, const std::string& encoding);

bool IsUtf8(std::string_view text);

// Formats a piece of a file for a message: in quotes, shortened, and on one line.
std::string Quoted(std::string_view text);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FILES_UTF8_H_

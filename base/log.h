#ifndef TRIBUTARY_BASE_LOG_H_
#define TRIBUTARY_BASE_LOG_H_

#include <string_view>

#include "absl/strings/str_cat.h"

namespace tributary {

enum class LogLevel { kInfo, kWarning, kSilent };

// Drops messages below `level` from now on.
void SetLogLevel(LogLevel level);

// Writes one line with the time to standard error. Thread-safe.
void Log(LogLevel level, std::string_view message);

template <typename... Parts>
void LogInfo(const Parts&... message) {
  Log(LogLevel::kInfo, absl::StrCat(message...));
}

template <typename... Parts>
void LogWarning(const Parts&... message) {
  Log(LogLevel::kWarning, absl::StrCat(message...));
}

}  // namespace tributary

#endif  // TRIBUTARY_BASE_LOG_H_

#ifndef TRIBUTARY_BASE_LOG_H_
#define TRIBUTARY_BASE_LOG_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace tributary {

enum class LogLevel { kInfo, kWarning, kSilent };
enum class LogFormat { kText, kJson };

// Drops messages below `level` from now on.
void SetLogLevel(LogLevel level);
void SetLogFormat(LogFormat format);

// Writes lines to standard error. Each line has the time, and fields that say what it is about. A
// call writes exactly one line, even if its message or fields contain line breaks. Thread-safe.
class Log {
 public:
  // Returns a copy of this log with one more field, such as "job", "round" or "worker".
  Log With(const char* name, const absl::AlphaNum& value) const;

  template <typename... Parts>
  void Info(const Parts&... message) const {
    Write(LogLevel::kInfo, absl::StrCat(message...));
  }

  template <typename... Parts>
  void Warning(const Parts&... message) const {
    Write(LogLevel::kWarning, absl::StrCat(message...));
  }

 private:
  void Write(LogLevel level, std::string_view message) const;

  std::vector<std::pair<const char*, std::string>> fields_;
};

}  // namespace tributary

#endif  // TRIBUTARY_BASE_LOG_H_

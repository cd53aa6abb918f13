#include "base/log.h"

#include <atomic>
#include <memory>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "base/escaping.h"
#include "base/json_object.h"
#include "spdlog/logger.h"
#include "spdlog/sinks/stdout_color_sinks.h"

namespace tributary {
namespace {

constexpr const char* kTextPattern = "%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v";
// A JSON line carries its own time and level.
constexpr const char* kJsonPattern = "%v";

std::atomic<LogFormat> current_format = LogFormat::kText;

spdlog::logger& Logger() {
  static spdlog::logger* const logger = [] {
    auto* made = new spdlog::logger("", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
    made->set_pattern(kTextPattern, spdlog::pattern_time_type::utc);
    return made;
  }();
  return *logger;
}

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  if (level == LogLevel::kSilent) return spdlog::level::off;
  return level == LogLevel::kInfo ? spdlog::level::info : spdlog::level::warn;
}

std::string FieldText(const std::string& value) {
  const std::string escaped = absl::Utf8SafeCEscape(value);
  return escaped == value && !absl::StrContains(value, ' ') ? value : JsonString(value);
}

}  // namespace

void SetLogLevel(LogLevel level) { Logger().set_level(ToSpdlog(level)); }

void SetLogFormat(LogFormat format) {
  current_format = format;
  Logger().set_pattern(format == LogFormat::kJson ? kJsonPattern : kTextPattern,
                       spdlog::pattern_time_type::utc);
}

Log Log::With(const char* name, const absl::AlphaNum& value) const {
  Log wider = *this;
  wider.fields_.emplace_back(name, value.Piece());
  return wider;
}

void Log::Write(LogLevel level, std::string_view message) const {
  if (!Logger().should_log(ToSpdlog(level))) return;
  std::string line;
  if (current_format == LogFormat::kJson) {
    JsonObject object;
    object.Add("time", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone()))
        .Add("level", level == LogLevel::kInfo ? "info" : "warning");
    for (const auto& [name, value] : fields_) object.Add(name, value);
    line = object.Add("message", message).ToString();
  } else {
    for (const auto& [name, value] : fields_)
      absl::StrAppend(&line, name, "=", FieldText(value), " ");
    line += WithoutControls(message, "");
  }
  Logger().log(ToSpdlog(level), "{}", line);
}

}  // namespace tributary

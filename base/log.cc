#include "base/log.h"

#include <atomic>
#include <memory>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "base/escaping.h"
#include "spdlog/logger.h"
#include "spdlog/sinks/stdout_color_sinks.h"

namespace tributary {
namespace {

constexpr const char* kTextPattern = "%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v";
constexpr const char* kJsonPattern = R"({"time": "%Y-%m-%dT%H:%M:%S.%eZ", "level": "%l", %v})";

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
    for (const auto& [name, value] : fields_)
      absl::StrAppend(&line, "\"", name, "\": ", JsonString(value), ", ");
    absl::StrAppend(&line, "\"message\": ", JsonString(message));
  } else {
    for (const auto& [name, value] : fields_)
      absl::StrAppend(&line, name, "=", FieldText(value), " ");
    line += WithoutControls(message, "");
  }
  Logger().log(ToSpdlog(level), "{}", line);
}

}  // namespace tributary

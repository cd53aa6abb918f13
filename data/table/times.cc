#include "data/table/times.h"

#include <cstdint>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "data/table/table.h"

namespace tributary {
namespace {

using Kind = TimeValue::Kind;

constexpr size_t kLongestTime = 40;

// %ET is the letter T, and %Ez is Z or an offset such as +01:00.
constexpr std::pair<std::string_view, Kind> kInstantFormats[] = {
    {"%E4Y-%m-%d", Kind::kLocal},
    {"%E4Y-%m-%d %H:%M:%E*S", Kind::kLocal},
    {"%E4Y-%m-%d%ET%H:%M:%E*S", Kind::kLocal},
    {"%E4Y-%m-%d %H:%M", Kind::kLocal},
    {"%E4Y-%m-%d%ET%H:%M", Kind::kLocal},
    {"%E4Y-%m-%d %H:%M:%E*S%Ez", Kind::kUtc},
    {"%E4Y-%m-%d%ET%H:%M:%E*S%Ez", Kind::kUtc},
};

std::optional<TimeValue> ParseDuration(std::string_view count, std::string_view rest) {
  int32_t days = 0;
  if (!absl::SimpleAtoi(count, &days)) return std::nullopt;
  for (const std::string_view prefix : {"s", ",", " ", "+"}) absl::ConsumePrefix(&rest, prefix);
  const auto clock = rest.empty() ? absl::ZeroDuration() : SinceEpoch("%H:%M:%E*S", rest);
  if (!clock) return std::nullopt;
  return TimeValue{Kind::kDuration, absl::Hours(24) * days + *clock};
}

}  // namespace

std::optional<absl::Duration> SinceEpoch(std::string_view format, std::string_view text) {
  absl::Time time;
  // The parser also takes the words "infinite-past" and "infinite-future".
  if (absl::StrContains(text, "infinite") || !absl::ParseTime(format, text, &time, nullptr))
    return std::nullopt;
  return time - absl::UnixEpoch();
}

std::optional<TimeValue> TimeValue::Parse(std::string_view text) {
  if (text.size() < 4 || text.size() > kLongestTime) return std::nullopt;
  if (const size_t word = text.find(" day"); word != std::string_view::npos)
    return ParseDuration(text.substr(0, word), text.substr(word + 4));
  if (text[1] == ':' || text[2] == ':') {
    for (const char* const format : {"%H:%M:%E*S", "%H:%M", "%I:%M:%E*S %p", "%I:%M %p"}) {
      if (const auto elapsed = SinceEpoch(format, text))
        return TimeValue{Kind::kTimeOfDay, *elapsed};
    }
  }
  if (text.size() < 10 || text[4] != '-' || text[7] != '-') return std::nullopt;
  for (const auto& [format, kind] : kInstantFormats) {
    if (const auto elapsed = SinceEpoch(format, text)) return TimeValue{kind, *elapsed};
  }
  return std::nullopt;
}

std::string TimeValue::ToString() const {
  if (kind == Kind::kDuration) return LabelText(days());
  std::string_view format = kind == Kind::kUtc ? "%E4Y-%m-%d %H:%M:%E*SZ" : "%E4Y-%m-%d %H:%M:%E*S";
  if (kind == Kind::kTimeOfDay) format = "%H:%M:%E*S";
  // pandas stores a date as its midnight.
  if (kind == Kind::kLocal && elapsed % absl::Hours(24) == absl::ZeroDuration())
    format = "%E4Y-%m-%d";
  return absl::FormatTime(format, absl::UnixEpoch() + elapsed, absl::UTCTimeZone());
}

}  // namespace tributary

#include "data/table/written_dates.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/error.h"

namespace tributary {
namespace {

constexpr size_t kLongestDate = 48;

// No one puts the month first between points, and a month's name leaves no doubt.
constexpr const char* kClearFormats[] = {"%d.%m.%E4Y", "%d. %m. %E4Y", "%E4Y/%m/%d",
                                         "%E4Y.%m.%d", "%E4Y-%m-%d",   "%d-%b-%E4Y",
                                         "%d %b %E4Y", "%b %d, %E4Y",  "%b %d %E4Y"};

}  // namespace

std::optional<TimeValue> ParseDate(const std::string& format, std::string_view text) {
  if (text.empty() || text.size() > kLongestDate) return std::nullopt;
  std::optional<absl::Duration> elapsed = SinceEpoch(format, text);
  if (!elapsed && absl::StrContains(text, ':')) {
    const size_t space = text.rfind(' ', text.find(':'));
    if (space == std::string_view::npos || space == 0) return std::nullopt;
    const std::optional<TimeValue> clock = TimeValue::Parse(text.substr(space + 1));
    elapsed = SinceEpoch(format, text.substr(0, text[space - 1] == ',' ? space - 1 : space));
    if (!elapsed || !clock || clock->kind != TimeValue::Kind::kTimeOfDay) return std::nullopt;
    *elapsed += clock->elapsed;
  }
  if (!elapsed) return std::nullopt;
  return TimeValue{TimeValue::Kind::kLocal, *elapsed};
}

WrittenDate WrittenDate::Parse(std::string_view text) {
  if (const std::optional<TimeValue> iso = TimeValue::Parse(text)) return {iso, iso};
  // A year of two digits could be in either century, so each format needs four.
  const auto is_digit = [](char c, char) { return absl::ascii_isdigit(c); };
  if (text.size() < 8 || text.size() > kLongestDate ||
      std::ranges::search_n(text, 4, '0', is_digit).empty())
    return {};
  for (const char* const format : kClearFormats) {
    if (const std::optional<TimeValue> date = ParseDate(format, text)) return {date, date};
  }
  if (absl::StrContains(text, '/'))
    return {ParseDate("%d/%m/%E4Y", text), ParseDate("%m/%d/%E4Y", text)};
  return {ParseDate("%d-%m-%E4Y", text), ParseDate("%m-%d-%E4Y", text)};
}

absl::StatusOr<std::string> ParseDateFormat(std::string_view format) {
  std::string codes(format);
  if (!absl::StrContains(format, '%')) {
    codes = absl::StrReplaceAll(
        absl::AsciiStrToLower(format),
        {{"yyyy", "%Y"}, {"yy", "%y"}, {"mmm", "%b"}, {"mm", "%m"}, {"dd", "%d"}});
  }
  const auto count = [&codes](std::string_view letters) {
    return std::ranges::count_if(
        letters, [&](char letter) { return absl::StrContains(codes, std::string{'%', letter}); });
  };
  if (count("YyF") != 1 || count("mbBjF") != 1 || absl::StrContains(codes, "hh"))
    return Refused(R"(a format with one year and one month, such as "%d/%m/%Y" or "MM/DD/YYYY")");
  // On its own, %Y would take the year 20 from 01/02/20.
  return absl::StrReplaceAll(codes, {{"%Y", "%E4Y"}});
}

}  // namespace tributary

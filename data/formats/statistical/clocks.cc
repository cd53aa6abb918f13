#include "data/formats/statistical/clocks.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "absl/time/civil_time.h"

namespace tributary {
namespace {

using Kind = TimeValue::Kind;

// A float64 that counts seconds since 1582 is good to a few microseconds.
absl::Duration Seconds(double count) {
  const double whole = std::floor(count);
  return absl::Seconds(whole) + absl::Milliseconds(std::round((count - whole) * 1000));
}

TimeValue After(absl::CivilDay start, double seconds) {
  return {Kind::kLocal, absl::Hours(24) * (start - absl::CivilDay(1970)) + Seconds(seconds)};
}

TimeValue SecondsSince1960(double count) { return After(absl::CivilDay(1960), count); }
TimeValue DaysSince1960(double count) { return SecondsSince1960(count * 86'400); }

TimeValue TimeOrDuration(double seconds) {
  return {seconds >= 0 && seconds < 86'400 ? Kind::kTimeOfDay : Kind::kDuration, Seconds(seconds)};
}

int64_t Whole(double count) { return std::llround(std::clamp(std::floor(count), -1e9, 1e9)); }

template <int kMonths>
TimeValue PeriodsSince1960(double count) {
  return After(absl::CivilDay(absl::CivilMonth(1960) + kMonths * Whole(count)), 0);
}

// Stata's years have 52 weeks, of which the last is longer.
TimeValue WeeksSince1960(double count) {
  const int64_t years = Whole(count / 52);
  return After(absl::CivilDay(1960 + years) + 7 * (Whole(count) - 52 * years), 0);
}

// Leaves out the width and the decimals, as in DATE11 or TIME8.2.
std::string NameOf(std::string_view format) {
  return absl::AsciiStrToUpper(format.substr(0, format.find_last_not_of("0123456789.") + 1));
}

bool IsAmong(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

Clock SpssClock(std::string_view format) {
  const std::string name = NameOf(format);
  if (IsAmong(name, {"DATE", "ADATE", "EDATE", "JDATE", "SDATE", "MOYR", "QYR", "WKYR", "DATETIME",
                     "YMDHMS"}))
    return [](double seconds) { return After(absl::CivilDay(1582, 10, 14), seconds); };
  if (name == "DTIME")
    return [](double seconds) { return TimeValue{Kind::kDuration, Seconds(seconds)}; };
  return IsAmong(name, {"TIME", "MTIME"}) ? TimeOrDuration : nullptr;
}

Clock StataClock(std::string_view format) {
  absl::ConsumePrefix(&format, "%");
  absl::ConsumePrefix(&format, "-");
  if (format.starts_with("td") || format.starts_with('d')) return DaysSince1960;
  if (absl::StartsWithIgnoreCase(format, "tc"))
    return [](double milliseconds) { return SecondsSince1960(milliseconds / 1000); };
  if (format.starts_with("tw")) return WeeksSince1960;
  if (format.starts_with("tm")) return PeriodsSince1960<1>;
  if (format.starts_with("tq")) return PeriodsSince1960<3>;
  return format.starts_with("th") ? PeriodsSince1960<6> : nullptr;
}

Clock SasClock(std::string_view format) {
  const std::string name = NameOf(format);
  // Many names come with a last letter that chooses the separator, as DDMMYYP does.
  const std::string stem = !name.empty() && absl::StrContains("BCDNPS", name.back())
                               ? name.substr(0, name.size() - 1)
                               : name;
  if (IsAmong(name, {"DATETIME", "DATEAMPM", "MDYAMPM", "DTDATE", "DTMONYY", "DTYEAR", "DTWKDATX",
                     "DTYYQC", "E8601DT", "B8601DT", "IS8601DT", "E8601DN", "B8601DN", "E8601DZ",
                     "B8601DZ", "NLDATM", "EURDFDT"})) {
    return SecondsSince1960;
  }
  if (IsAmong(name, {"TIME", "TIMEAMPM", "TOD", "HHMM", "MMSS", "HOUR", "E8601TM", "B8601TM",
                     "IS8601TM", "NLTIME"}))
    return TimeOrDuration;
  const bool is_date =
      IsAmong(name,
              {"DATE",     "DAY",     "DOWNAME",  "JULDAY",   "JULIAN",   "MONNAME",  "MONTH",
               "MONYY",    "QTR",     "QTRR",     "WEEKDATE", "WEEKDATX", "WEEKDAY",  "WORDDATE",
               "WORDDATX", "YEAR",    "YYMON",    "E8601DA",  "B8601DA",  "IS8601DA", "NLDATE",
               "EURDFDD",  "EURDFDE", "EURDFWKX", "EURDFWDX", "EURDFMY",  "YYMMDD"}) ||
      IsAmong(stem, {"DDMMYY", "MMDDYY", "YYMMDD", "MMYY", "YYMM", "YYQ", "YYQR"});
  return is_date ? DaysSince1960 : nullptr;
}

}  // namespace tributary

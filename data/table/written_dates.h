#ifndef TRIBUTARY_DATA_TABLE_WRITTEN_DATES_H_
#define TRIBUTARY_DATA_TABLE_WRITTEN_DATES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "data/table/times.h"

// Dates as people write them, with or without a time.
namespace tributary {

// A date such as 03/04/2020 has two readings. A date that has only one has it in both fields,
// unless that is because its day is above 12.
struct WrittenDate {
  static WrittenDate Parse(std::string_view text);

  bool is_date() const { return day_first || month_first; }
  bool is_ambiguous() const {
    return day_first && month_first && day_first->elapsed != month_first->elapsed;
  }

  std::optional<TimeValue> day_first;
  std::optional<TimeValue> month_first;
};

// What the dates of a column show. If both are set, they contradict each other.
struct DayOrder {
  void Add(const WrittenDate& date) {
    has_day_first |= date.day_first && !date.month_first;
    has_month_first |= date.month_first && !date.day_first;
  }

  bool has_day_first = false;
  bool has_month_first = false;
};

// Checks a dataset's `date_format`, and turns one such as DD/MM/YYYY into strptime's.
absl::StatusOr<std::string> ParseDateFormat(std::string_view format);

// A time of day may follow a date whose format has none.
std::optional<TimeValue> ParseDate(const std::string& format, std::string_view text);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_TABLE_WRITTEN_DATES_H_

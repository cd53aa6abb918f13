#ifndef TRIBUTARY_DATA_TABLE_TIMES_H_
#define TRIBUTARY_DATA_TABLE_TIMES_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/time/time.h"

namespace tributary {

// A date, a time or a duration, free of the unit that its file counted in.
struct TimeValue {
  enum class Kind { kLocal, kUtc, kTimeOfDay, kDuration };

  // Reads an ISO 8601 date or instant, a time of day, or a duration as pandas writes one:
  // "2 days 06:00:00".
  static std::optional<TimeValue> Parse(std::string_view text);

  double days() const { return absl::FDivDuration(elapsed, absl::Hours(24)); }
  // Equal values give the same text: the number of days for a duration, and ISO 8601 otherwise.
  std::string ToString() const;

  Kind kind;
  // A date or an instant counts from 1970-01-01, and a time of day counts from midnight.
  absl::Duration elapsed;
};

// Reads `text` by a format of absl::ParseTime.
std::optional<absl::Duration> SinceEpoch(std::string_view format, std::string_view text);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_TABLE_TIMES_H_

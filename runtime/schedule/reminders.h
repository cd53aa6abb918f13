#ifndef TRIBUTARY_RUNTIME_SCHEDULE_REMINDERS_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_REMINDERS_H_

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace tributary {

// Says ever more seldom whom a long wait is for: after a minute, and then after twice as long each
// time, but at least once an hour.
class Reminders {
 public:
  // The first comes at `timeout` if that is sooner.
  explicit Reminders(std::optional<absl::Duration> timeout = std::nullopt)
      : next_(std::min(kFirst, timeout.value_or(kFirst))) {}

  absl::Duration next() const { return next_; }

  // Call it once the wait has lasted until next().
  void Give(const std::function<void(const std::string&)>& notice, std::string_view whom) {
    notice(absl::StrCat("still waiting for ", whom, " after ", absl::FormatDuration(next_)));
    next_ += std::min(next_, absl::Hours(1));
  }

 private:
  static constexpr absl::Duration kFirst = absl::Minutes(1);

  absl::Duration next_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_REMINDERS_H_

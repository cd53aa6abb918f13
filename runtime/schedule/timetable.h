#ifndef TRIBUTARY_RUNTIME_SCHEDULE_TIMETABLE_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_TIMETABLE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/job/job_spec.h"
#include "runtime/schedule/roster.h"

namespace tributary {

// Says whose updates fill each buffer of an asynchronous simulation. That never depends on the
// data, so a run that is resumed works it out again.
class Timetable {
 public:
  struct Buffer {
    std::vector<Arrival> arrivals;
    // How long it took to fill, if there is a virtual clock.
    std::optional<double> time;
    // The clients whose updates came too late to be taken.
    std::vector<std::string> too_stale;
  };

  // It follows the spec's replay, or else a virtual clock. `spec` must outlive it.
  static absl::StatusOr<std::unique_ptr<Timetable>> Create(const JobSpec& spec,
                                                           std::span<const Participant> clients);
  virtual ~Timetable() = default;

  // Returns the buffer of the next round, from round 1 on.
  virtual Buffer Next() = 0;
  // The rounds so far whose state a later buffer needs.
  virtual std::set<int64_t> RoundsInUse() const = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_TIMETABLE_H_

#ifndef TRIBUTARY_RUNTIME_SCHEDULE_SPEEDS_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_SPEEDS_H_

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "runtime/job/job_spec.h"
#include "runtime/schedule/roster.h"

namespace tributary {

// How long each client of a simulation takes for one round, in virtual time.
class Speeds {
 public:
  // Refuses an option `speeds` that cannot be read. Without one, the speeds are equal.
  static absl::StatusOr<Speeds> Of(const JobOptions& options);

  // This follows from the seed and the client's place in the roster. The median is 1.
  double TimeOf(int64_t place) const;
  // A synchronous round lasts as long as its slowest client.
  double TimeOf(std::span<const Participant> cohort) const;

 private:
  Speeds(uint64_t seed, double sigma) : seed_(seed), sigma_(sigma) {}

  uint64_t seed_;
  double sigma_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_SPEEDS_H_

#ifndef TRIBUTARY_RUNTIME_JOB_ASYNCHRONOUS_ROUNDS_H_
#define TRIBUTARY_RUNTIME_JOB_ASYNCHRONOUS_ROUNDS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "runtime/schedule/membership.h"
#include "runtime/schedule/mergeable_context.h"
#include "runtime/schedule/timetable.h"

namespace tributary {

// What a job with the option `buffer` keeps from round to round.
class AsynchronousRounds {
 public:
  // Refuses options and programs that cannot go with a buffer, or that need one.
  static absl::Status Check(const JobSpec& spec);

  // The first three must outlive it.
  AsynchronousRounds(const JobSpec& spec, const JobEvents& events, const Membership& membership,
                     std::function<int64_t()> next_invocation);

  // At sites, the clients arrive when they do.
  UpdateDriver& driver() { return driver_; }

  // In a simulation, their arrivals are known beforehand.
  struct Plan {
    Timetable::Buffer buffer;
    // These two are in the order in which the updates are merged.
    std::vector<Participant> cohort;
    SimulatedBuffer call;
  };
  // `clients` are those of step. Rounds must be asked for in order, but may be repeated or skipped.
  absl::StatusOr<Plan> PlanOf(int64_t round, std::span<const Participant> clients);

  // Keeps the state that a simulation's round began with, for as long as a later round needs it.
  void Keep(int64_t round, const PlacedValues& state);
  // By round. A job that is resumed restores them.
  std::map<int64_t, PlacedValues>& earlier_states() { return earlier_states_; }

 private:
  void NoteTooStale(const std::string& client);

  const JobSpec& spec_;
  const JobEvents& events_;
  UpdateDriver driver_;
  std::unique_ptr<Timetable> timetable_;
  std::map<int64_t, size_t> index_of_place_;
  int64_t round_ = 0;  // That of `buffer_`.
  Timetable::Buffer buffer_;
  std::map<int64_t, PlacedValues> earlier_states_;
  std::set<std::string> too_stale_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_ASYNCHRONOUS_ROUNDS_H_

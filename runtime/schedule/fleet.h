#ifndef TRIBUTARY_RUNTIME_SCHEDULE_FLEET_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_FLEET_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "data/catalog.h"
#include "executors/executor.h"

namespace tributary {

// An executor that has been offered a job.
struct FleetMember {
  std::string name;
  // Its clients are its own. Otherwise it is one of a pool, any of which can run any subround.
  bool is_site = false;
  absl::Time since = absl::InfinitePast();
  std::unique_ptr<Executor> executor;
  // Or why it turned the job down, as Executor::Open says.
  absl::StatusOr<Holdings> holdings = Holdings();
  // It deals for joint stages, and is neither a site nor of a pool.
  bool is_dealer = false;
};
using FleetMembers = std::vector<std::shared_ptr<const FleetMember>>;

// The executors of one job.
class Fleet {
 public:
  virtual ~Fleet() = default;

  struct Presence {
    // Those that have opened the job or turned it down, in the order of their names. The same
    // object stands for the same executor.
    FleetMembers members;
    // The names of those that have been offered it, and have not answered yet or since a doubt.
    std::vector<std::string> unanswered;
    // The connected sites that name one of the job's datasets, but are not among the members.
    std::vector<std::string> other_sites;
  };

  // Who is there now. It waits for no other process. `setup` must outlive the result.
  virtual Presence Current(const JobSetup& setup) = 0;

  // Whether waiting could bring more.
  virtual bool can_grow() const = 0;
};

// This process alone, as a pool of one and a dealer.
std::unique_ptr<Fleet> MakeLocalFleet(Catalog catalog, int threads);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_FLEET_H_

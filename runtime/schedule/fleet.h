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

class ThreadPool;

// An executor that has been offered a job.
struct FleetMember {
  std::string name;
  // A site has clients of its own. In a pool, by contrast, any member can run any subround.
  bool is_site = false;
  absl::Time since = absl::InfinitePast();
  std::unique_ptr<Executor> executor;
  // What Executor::Open has given: its clients, or the reason why it turned the job down.
  absl::StatusOr<Holdings> holdings = Holdings();
  // It deals for joint stages, and is neither a site nor in a pool.
  bool is_dealer = false;
  // The kind of its card, or empty for a CPU.
  std::string device;
};
using FleetMembers = std::vector<std::shared_ptr<const FleetMember>>;

// The executors of one job.
class Fleet {
 public:
  virtual ~Fleet() = default;

  struct Presence {
    // The executors that have opened the job or turned it down, in the order of their names. The
    // same object stands for the same executor.
    FleetMembers members;
    // The names of the workers that have not answered the offer of the job yet, or have not
    // answered since they were marked suspect.
    std::vector<std::string> unanswered;
    // Whether any of those is still receiving the program's assets.
    bool is_sending_assets = false;
    // The connected sites that name one of the job's datasets, but are not among the members.
    std::vector<std::string> other_sites;
    // Those of the other sites at which the job waits for approval.
    std::vector<std::string> unapproved;
  };

  // Returns who is there now. It waits for no other process. `setup` must outlive the result.
  virtual Presence Current(const JobSetup& setup) = 0;

  // Whether more executors may still join.
  virtual bool can_grow() const = 0;

  // The threads of this process that run its clients, if any. They also help with the server's
  // code.
  virtual ThreadPool* threads() { return nullptr; }
};

// This process alone, as a pool of one and a dealer.
std::unique_ptr<Fleet> MakeLocalFleet(Catalog catalog, int threads);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_FLEET_H_

#ifndef TRIBUTARY_RUNTIME_SCHEDULE_ROSTER_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_ROSTER_H_

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "runtime/job/arguments.h"
#include "runtime/job/exact_release.h"
#include "runtime/schedule/fleet.h"

namespace tributary {

struct Participant {
  Client client;
  // Its position among the entry point's clients, which is where a list of values has it.
  int64_t index;
  // No slice spans two sites, real or simulated.
  int64_t site;
  // The site that holds it. Null if any of the pool can run it.
  const FleetMember* holder;
};

// The name by which a result knows it, which for a client at a site is SITE/CLIENT.
std::string NameOf(const Participant& participant);

// The names of the sites that hold any of `clients`.
std::set<std::string> SitesOf(std::span<const Participant> clients);

// A number of clients, and of the sites that hold them.
struct Headcount {
  static Headcount Of(std::span<const Participant> clients);

  bool Meets(const Headcount& quorum) const {
    return clients >= quorum.clients && sites >= quorum.sites;
  }

  int64_t clients = 0;
  int64_t sites = 0;
};

// Each client's place in the roster, by the name of its site and then by its own.
using Places = std::map<std::string, absl::flat_hash_map<std::string, int64_t>>;

// The clients of each entry point of a job, given who is connected.
//
// An entry point's clients are those of its datasets, paired by name and ordered by site and then
// by name; else one for each value of its lists; else those of another entry point. A client's
// place is fixed when it is first seen, so its random draws do not change when others come or go.
// If clients have state, initialize runs on the clients of every dataset, since it makes that
// state. If they are parties, every entry point does.
class Roster {
 public:
  // Both must outlive it.
  Roster(const JobSpec& spec, const Arguments& arguments) : spec_(spec), arguments_(arguments) {}

  // Either `sites` or `pool` is empty. The sites are in name order. Refuses arguments that do not
  // fit the clients.
  absl::Status Update(const FleetMembers& sites, const FleetMembers& pool);

  const std::vector<Participant>& ClientsOf(std::string_view entry) const {
    return *of_entry_.find(entry)->second;
  }

  // The pairs of datasets that have shared rows at any holder so far.
  const Overlaps& overlaps() const { return overlaps_; }

  const Places& places() const { return places_; }
  // Replaces the places that have been given out. It holds from the next Update on.
  void Restore(Places places);

 private:
  // The datasets of one site, or those of the pool together with the uploads.
  struct Group {
    std::string name;
    const FleetMember* holder = nullptr;
    std::map<int, const Holding*> holdings;
  };

  std::vector<Group> Groups(const FleetMembers& sites, const FleetMembers& pool);
  void AssignPlaces(const Group& group);
  absl::StatusOr<std::vector<Participant>> NamedClients(const EntryArguments& bound,
                                                        const std::vector<Group>& groups);
  absl::Status ShareClients();
  EntryArguments WithEveryDataset(const EntryArguments& bound) const;

  const JobSpec& spec_;
  const Arguments& arguments_;
  std::map<int, Holding> uploaded_;
  Overlaps overlaps_;
  Places places_;
  int64_t next_place_ = 0;
  std::map<std::string, std::shared_ptr<const std::vector<Participant>>, std::less<>> of_entry_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_ROSTER_H_

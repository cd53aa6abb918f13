#ifndef TRIBUTARY_RUNTIME_JOB_CLIENT_STATES_H_
#define TRIBUTARY_RUNTIME_JOB_CLIENT_STATES_H_

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "runtime/schedule/roster.h"
#include "runtime/store/run_database.h"

namespace tributary {

// What the server knows of each client's state: which version counts, and the value too unless a
// site has it.
class ClientStates {
 public:
  struct State {
    std::string name;
    int64_t version;
    std::optional<Value> value;
  };

  // Null if the client has none yet.
  const State* Find(const Participant& participant) const;
  void Set(const Participant& participant, int64_t version, std::optional<Value> value);

  // Those that have been set since the last call.
  absl::StatusOr<std::vector<StoredClient>> TakeChanges(const ir::Type& type);
  absl::Status Restore(std::vector<StoredClient> clients, const ir::Type& type);

  // Gives those of `clients` that no site holds their state in another run's clients.safetensors.
  absl::Status Adopt(std::string_view file, std::span<const Participant> clients,
                     const ir::Type& type);

 private:
  absl::flat_hash_map<int64_t, State> by_place_;
  std::set<int64_t> changed_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_CLIENT_STATES_H_

#include "runtime/job/client_states.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "executors/state_file.h"
#include "runtime/store/run_files.h"

namespace tributary {

const ClientStates::State* ClientStates::Find(const Participant& participant) const {
  const auto found = by_place_.find(participant.client.place);
  return found == by_place_.end() ? nullptr : &found->second;
}

void ClientStates::Set(const Participant& participant, int64_t version,
                       std::optional<Value> value) {
  by_place_[participant.client.place] = {participant.client.name, version, std::move(value)};
  changed_.insert(participant.client.place);
}

absl::StatusOr<std::vector<StoredClient>> ClientStates::TakeChanges(const ir::Type& type) {
  std::vector<StoredClient> clients;
  for (const int64_t place : std::exchange(changed_, {})) {
    const State& state = by_place_.at(place);
    StoredClient& client = clients.emplace_back(place, state.name, state.version);
    if (!state.value) continue;
    TRIB_ASSIGN_OR_RETURN(client.state, EncodeState(*state.value, type));
  }
  return clients;
}

absl::Status ClientStates::Restore(std::vector<StoredClient> clients, const ir::Type& type) {
  for (StoredClient& client : clients) {
    State& state = by_place_[client.place] = {std::move(client.name), client.version};
    if (client.state.empty()) continue;
    TRIB_ASSIGN_OR_RETURN(state.value, DecodeState(client.state.Flatten(), type));
    client.state.Clear();
  }
  return absl::OkStatus();
}

absl::Status ClientStates::Adopt(std::string_view file, std::span<const Participant> clients,
                                 const ir::Type& type) {
  TRIB_ASSIGN_OR_RETURN(const NamedTensors all, DecodeSafetensors(file));
  for (const Participant& participant : clients) {
    const std::string prefix = run_files::ClientPrefix(participant.client.name);
    NamedTensors own;
    for (auto next = std::ranges::lower_bound(all, prefix, {}, &NamedTensors::value_type::first);
         next != all.end() && next->first.starts_with(prefix); ++next) {
      own.emplace_back(next->first.substr(prefix.size()), next->second);
    }
    if (own.empty() || participant.holder != nullptr) continue;
    absl::StatusOr<Value> state = StateFromTensors(own, type);
    if (!state.ok()) return Annotate(state.status(), "client " + participant.client.name);
    Set(participant, 0, *std::move(state));
  }
  return absl::OkStatus();
}

}  // namespace tributary

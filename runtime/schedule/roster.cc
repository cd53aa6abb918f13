#include "runtime/schedule/roster.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/name_order.h"
#include "base/options.h"
#include "base/spelling.h"
#include "base/status_macros.h"

namespace tributary {
namespace {

using Names = std::vector<std::string_view>;

// Among the uploads, this stands for the parties whose values came as arguments.
constexpr int kGivenParties = -1;

Holding GivenParties(const Arguments& arguments) {
  std::set<std::string, decltype(&NameLess)> names(NameLess);
  for (const auto& [entry, bound] : arguments) {
    for (const auto& [variable, value] : bound.at_party) names.insert(variable.type().party());
  }
  return {{names.begin(), names.end()}};
}

void Unite(Names& names, const Holding& holding) {
  Names united;
  std::ranges::set_union(names, holding.clients, std::back_inserter(united), NameLess);
  names = std::move(united);
}

std::vector<Participant> Numbered(int64_t count) {
  std::vector<Participant> clients;
  clients.reserve(count);
  for (int64_t i = 0; i < count; ++i) clients.push_back({{i, absl::StrCat(i)}, i, 0, nullptr});
  return clients;
}

}  // namespace

// The clients of a site are neighbours, and either all clients are at sites or none is.
std::string NameOf(const Participant& participant) {
  const std::string& name = participant.client.name;
  return participant.holder == nullptr ? name : absl::StrCat(participant.holder->name, "/", name);
}

std::set<std::string> SitesOf(std::span<const Participant> clients) {
  std::set<std::string> sites;
  const FleetMember* last = nullptr;
  for (const Participant& client : clients) {
    if (client.holder == nullptr) break;
    if (std::exchange(last, client.holder) != client.holder) sites.insert(client.holder->name);
  }
  return sites;
}

Headcount Headcount::Of(std::span<const Participant> clients) {
  return {std::ssize(clients), std::ssize(SitesOf(clients))};
}

std::vector<Roster::Group> Roster::Groups(const FleetMembers& sites, const FleetMembers& pool) {
  std::vector<Group> groups;
  const auto add = [this](Group& group, const Holdings& holdings) {
    for (const auto& [dataset, holding] : holdings) {
      group.holdings[dataset] = &holding;
      for (const int other : holding.overlaps) overlaps_.emplace(dataset, other);
    }
  };
  for (const auto& site : sites) add(groups.emplace_back(site->name, site.get()), *site->holdings);
  for (const auto& [dataset, upload] : spec_.uploads) {
    if (!uploaded_.contains(dataset)) uploaded_[dataset] = HoldingOfUpload(spec_, dataset);
  }
  if (Holding given = GivenParties(arguments_); !given.clients.empty())
    uploaded_.try_emplace(kGivenParties, std::move(given));
  add(groups.emplace_back(), uploaded_);
  if (!pool.empty()) add(groups.back(), *pool[0]->holdings);
  return groups;
}

void Roster::AssignPlaces(const Group& group) {
  Names names;
  for (const auto& [dataset, holding] : group.holdings) Unite(names, *holding);
  auto& places = places_[group.name];
  places.reserve(names.size());
  for (const std::string_view name : names)
    next_place_ += places.try_emplace(name, next_place_).second;
}

absl::StatusOr<std::vector<Participant>> Roster::NamedClients(const EntryArguments& bound,
                                                              const std::vector<Group>& groups) {
  if (groups.size() > 1 && !bound.held_datasets.empty() && !bound.uploaded_datasets.empty()) {
    return Refused(
        "one computation, or a process with client state or parties, cannot take both data given "
        "with the job and a dataset that sites hold");
  }
  std::vector<Participant> clients;
  int64_t site = 0;
  for (const Group& group : groups) {
    Names names;
    bool each_is_a_site = false;
    for (const auto& [dataset, holding] : group.holdings) {
      if (std::ranges::count(bound.held_datasets, dataset) +
              std::ranges::count(bound.uploaded_datasets, dataset) ==
          0)
        continue;
      Unite(names, *holding);
      each_is_a_site |= group.holder == nullptr && holding->clients_are_sites;
    }
    const auto& places = places_[group.name];
    for (const std::string_view name : names) {
      clients.push_back(
          {{places.at(name), std::string(name)}, std::ssize(clients), site, group.holder});
      site += each_is_a_site;
    }
    ++site;
  }
  if (bound.list_length && bound.list_length != std::ssize(clients)) {
    return Refused(Option("arg", bound.list_name), " has values for ",
                   Count(*bound.list_length, "client"), ", but the data has ", clients.size());
  }
  return clients;
}

// Gives clients to the entry points that take nothing from them.
absl::Status Roster::ShareClients() {
  std::shared_ptr<const std::vector<Participant>> shared;
  for (const std::string_view entry :
       {Program::kMain, Program::kStep, Program::kInitialize, Program::kEvaluate}) {
    if (const auto found = of_entry_.find(entry); !shared && found != of_entry_.end())
      shared = found->second;
  }
  const std::optional<int64_t>& count = spec_.options.clients;
  if (shared && count && count != std::ssize(*shared)) {
    return Refused(Option("clients"), " is ", *count, ", but the arguments and data have ",
                   Count(std::ssize(*shared), "client"));
  }
  const bool is_known = shared || count;
  if (!shared)
    shared = std::make_shared<const std::vector<Participant>>(Numbered(count.value_or(0)));
  for (const ir::Entry& entry : spec_.executable->program().entries()) {
    if (!is_known && !entry.stages().empty()) {
      return Refused(entry.name(),
                     " runs on clients, but no argument or dataset says how many there are\nhelp: "
                     "give ",
                     Option("clients", "N"));
    }
    of_entry_.try_emplace(entry.name(), shared);
  }
  return absl::OkStatus();
}

EntryArguments Roster::WithEveryDataset(const EntryArguments& bound) const {
  EntryArguments all{.held_datasets = HeldDatasets(arguments_),
                     .list_length = bound.list_length,
                     .list_name = bound.list_name};
  for (const auto& [dataset, upload] : uploaded_) all.uploaded_datasets.push_back(dataset);
  return all;
}

void Roster::Restore(Places places) {
  places_ = std::move(places);
  next_place_ = 0;
  for (const auto& [site, clients] : places_) next_place_ += std::ssize(clients);
}

absl::Status Roster::Update(const FleetMembers& sites, const FleetMembers& pool) {
  const std::vector<Group> groups = Groups(sites, pool);
  for (const Group& group : groups) AssignPlaces(group);
  of_entry_.clear();
  const bool has_client_state = spec_.executable->client_state().has_value();
  for (const auto& [entry, given] : arguments_) {
    const EntryArguments all = WithEveryDataset(given);
    const bool has_all =
        spec_.executable->has_parties() || (has_client_state && entry == Program::kInitialize);
    const EntryArguments& bound = has_all ? all : given;
    if (!bound.held_datasets.empty() || !bound.uploaded_datasets.empty()) {
      TRIB_ASSIGN_OR_RETURN(std::vector<Participant> clients, NamedClients(bound, groups));
      of_entry_[entry] = std::make_shared<const std::vector<Participant>>(std::move(clients));
    } else if (bound.list_length) {
      if (has_client_state && !sites.empty())
        return Refused(entry, " takes no dataset, so ", Option("arg"),
                       " cannot be paired with clients at sites");
      of_entry_[entry] =
          std::make_shared<const std::vector<Participant>>(Numbered(*bound.list_length));
    }
  }
  return ShareClients();
}

}  // namespace tributary

#include "runtime/store/checkpoint.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/options.h"
#include "base/sha256.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "compiler/encoding.h"
#include "executors/local/named_rows.h"
#include "proto/checkpoint.pb.h"
#include "secure/privacy/encoding.h"

namespace tributary {
namespace {

constexpr char kProgram[] = "program";

constexpr std::string_view kOptionMark = "--";

// The stored key of an option, or of one `name` that the option gives a value.
std::string Key(std::string_view option, std::string_view name = "") {
  return absl::StrCat(kOptionMark, absl::StrReplaceAll(option, {{"_", "-"}}),
                      name.empty() ? "" : " ", name);
}

std::string NameOfKey(std::string_view key) {
  if (!absl::ConsumePrefix(&key, kOptionMark)) return absl::StrCat("the ", key);
  const std::pair<std::string, std::string> parts = absl::StrSplit(key, absl::MaxSplits(' ', 1));
  return Option(absl::StrReplaceAll(parts.first, {{"-", "_"}}), parts.second);
}

std::string Given(const std::optional<int64_t>& value) { return value ? absl::StrCat(*value) : ""; }

std::string Fingerprint(const std::optional<Replay>& replay) {
  if (!replay) return "";
  absl::Cord all;
  for (const std::vector<Arrival>& buffer : replay->buffers) {
    for (const Arrival& each : buffer)
      all.Append(absl::StrCat(each.place, " ", each.round, " ", each.staleness, "\n"));
  }
  return Sha256(all);
}

// Longer values are digests, which would tell the user nothing.
std::string Shown(const std::string& value) {
  if (value.size() > 32) return "";
  return value.empty() ? ": it was not given" : ": it was " + value;
}

void Write(const Spending& spending, v1::Checkpoint::Spending& stored) {
  privacy::ToProto(spending.of_rows, *stored.mutable_of_rows());
  privacy::ToProto(spending.of_clients, *stored.mutable_of_clients());
}

absl::StatusOr<Spending> Read(const v1::Checkpoint::Spending& stored) {
  Spending spending;
  TRIB_ASSIGN_OR_RETURN(spending.of_rows, privacy::FromProto(stored.of_rows()));
  TRIB_ASSIGN_OR_RETURN(spending.of_clients, privacy::FromProto(stored.of_clients()));
  return spending;
}

void Write(const std::string& entry, const UnmaskedCall& call,
           v1::Checkpoint::UnmaskedCall& stored) {
  stored.set_entry_point(entry);
  stored.set_round(call.round);
  stored.mutable_sites()->Assign(call.coverage.sites.begin(), call.coverage.sites.end());
  stored.mutable_absent()->Assign(call.coverage.absent.begin(), call.coverage.absent.end());
  stored.mutable_places()->Assign(call.places.begin(), call.places.end());
}

std::set<std::string> SetOf(const google::protobuf::RepeatedPtrField<std::string>& names) {
  return {names.begin(), names.end()};
}

}  // namespace

JobIdentity IdentityOf(const JobSpec& spec) {
  const Executable& executable = *spec.executable;
  JobIdentity identity = {{kProgram, Digest(executable.program())},
                          {Key("seed"), absl::StrCat(spec.options.seed)},
                          {Key("subrounds"), absl::StrCat(spec.options.subrounds)},
                          {Key("cohort"), Given(spec.options.cohort)},
                          {Key("clients"), Given(spec.options.clients)},
                          {Key("maximize"), spec.options.maximize},
                          {Key("minimize"), spec.options.minimize}};
  for (const auto& [option, value] :
       {std::pair("buffer", Given(spec.options.buffer)),
        std::pair("concurrency", Given(spec.options.concurrency)),
        std::pair("max_staleness", Given(spec.options.max_staleness)),
        std::pair("speeds", spec.options.speeds), std::pair("replay", Fingerprint(spec.replay))}) {
    if (!value.empty()) identity[Key(option)] = value;
  }
  if (executable.program().uses_secrets())
    identity[Key("fraction_bits")] = absl::StrCat(spec.options.fraction_bits);
  for (const auto& [name, argument] : spec.arguments)
    identity[Key("arg", name)] = Sha256(absl::Cord(argument.ToJson()));
  const auto parameters = executable.program().ResolveParameters(spec.settings);
  for (const auto& [name, value] : parameters.value_or(std::map<std::string, Tensor>()))
    identity[Key("set", name)] = value.ToString();
  for (const auto& [index, dataset] : spec.uploads) {
    const DatasetParameter& parameter = executable.datasets()[index];
    identity[Key("data", parameter.name)] += NamedRows(dataset, parameter).Fingerprint();
  }
  return identity;
}

absl::Status Checkpoint::CheckResumableBy(const JobSpec& spec) const {
  JobIdentity before = identity;
  JobIdentity now = IdentityOf(spec);
  for (const auto& [name, value] : before) now.try_emplace(name);
  for (const auto& [name, value] : now) {
    if (before[name] == value) continue;
    const std::string about_program =
        absl::StrCat(", and run.pb in its folder is the program as it was. ", Option("set"),
                     " changes a program too, unless the tb.param has a range");
    return Refused("cannot resume: ", NameOfKey(name), " is not what the run started with",
                   Shown(before[name]), "\nhelp: ", Option("init"),
                   " starts a new run from this one's state",
                   name == kProgram ? about_program : "");
  }
  if (round <= spec.options.rounds) return absl::OkStatus();
  return Refused("cannot resume: the run has done ", Count(round, "round"), ", and ",
                 Option("rounds"), " is ", spec.options.rounds);
}

std::string Checkpoint::Encode() const {
  v1::Checkpoint stored;
  stored.mutable_identity()->insert(identity.begin(), identity.end());
  stored.set_round(round);
  stored.set_is_final(is_final);
  stored.set_state_sha256(state_sha256);
  stored.set_pool_data(membership.pool_data);
  for (const auto& [name, was_present] : membership.sites) {
    v1::Checkpoint::Site& site = *stored.add_sites();
    site.set_name(name);
    site.set_was_present(was_present);
    if (const auto data = membership.site_data.find(name); data != membership.site_data.end())
      site.set_data(data->second);
  }
  for (const auto& [entry, call] : membership.unmasked) Write(entry, call, *stored.add_unmasked());
  stored.mutable_result_sites()->Assign(coverage.sites.begin(), coverage.sites.end());
  stored.mutable_result_absent()->Assign(coverage.absent.begin(), coverage.absent.end());
  for (const auto& [site, clients] : membership.places) {
    v1::Checkpoint::Places& places = *stored.add_places();
    places.set_site(site);
    for (const auto& [client, place] : clients) {
      places.add_clients(client);
      places.add_places(place);
    }
  }
  if (best) {
    stored.mutable_best()->set_round(best->round);
    stored.mutable_best()->set_value(best->value);
    stored.mutable_best()->set_state_sha256(best_sha256);
  }
  stored.set_exact_release(exact_release);
  if (simulated_time) stored.set_simulated_time(*simulated_time);
  stored.mutable_earlier_states()->insert(earlier_states.begin(), earlier_states.end());
  if (!spent.empty()) {
    Write(spent, *stored.mutable_spent());
    Write(last_step, *stored.mutable_last_step());
  }
  return stored.SerializeAsString();
}

absl::StatusOr<Checkpoint> Checkpoint::Decode(std::string_view bytes) {
  v1::Checkpoint stored;
  if (!stored.ParseFromString(bytes)) return Refused("its checkpoint cannot be read");
  Checkpoint checkpoint{{stored.identity().begin(), stored.identity().end()},
                        static_cast<int64_t>(stored.round()),
                        stored.is_final(),
                        stored.state_sha256(),
                        {stored.pool_data()}};
  for (const v1::Checkpoint::Site& site : stored.sites()) {
    checkpoint.membership.sites[site.name()] = site.was_present();
    if (!site.data().empty()) checkpoint.membership.site_data[site.name()] = site.data();
  }
  for (const v1::Checkpoint::UnmaskedCall& call : stored.unmasked()) {
    checkpoint.membership.unmasked[call.entry_point()] = {
        static_cast<int64_t>(call.round()),
        {SetOf(call.sites()), SetOf(call.absent())},
        {call.places().begin(), call.places().end()}};
  }
  checkpoint.coverage = {SetOf(stored.result_sites()), SetOf(stored.result_absent())};
  for (const v1::Checkpoint::Places& site : stored.places()) {
    auto& places = checkpoint.membership.places[site.site()];
    for (int i = 0; i < std::min(site.clients_size(), site.places_size()); ++i)
      places[site.clients(i)] = static_cast<int64_t>(site.places(i));
  }
  if (const v1::Checkpoint::Best& best = stored.best(); stored.has_best()) {
    checkpoint.best = {static_cast<int64_t>(best.round()), best.value()};
    checkpoint.best_sha256 = best.state_sha256();
  }
  TRIB_ASSIGN_OR_RETURN(checkpoint.spent, Read(stored.spent()));
  TRIB_ASSIGN_OR_RETURN(checkpoint.last_step, Read(stored.last_step()));
  checkpoint.exact_release = stored.exact_release();
  if (stored.has_simulated_time()) checkpoint.simulated_time = stored.simulated_time();
  checkpoint.earlier_states = {stored.earlier_states().begin(), stored.earlier_states().end()};
  return checkpoint;
}

}  // namespace tributary

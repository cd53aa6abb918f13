#include "runtime/job/checks.h"

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "runtime/job/arguments.h"
#include "runtime/job/asynchronous_rounds.h"
#include "runtime/job/goal.h"
#include "runtime/job/privacy_account.h"
#include "runtime/job/server_state.h"
#include "runtime/schedule/speeds.h"

namespace tributary {
namespace {

absl::Status CheckRange(const char* option, std::optional<int64_t> value, int64_t lowest,
                        int64_t highest = INT64_MAX) {
  if (!value || (*value >= lowest && *value <= highest)) return absl::OkStatus();
  return Refused(Option(option), " must be ",
                 highest == INT64_MAX ? absl::StrCat("at least ", lowest)
                                      : absl::StrCat("from ", lowest, " to ", highest));
}

absl::Status CheckHasProgram(const JobSpec& spec) {
  return spec.executable ? absl::OkStatus() : Refused("the job has no executable");
}

absl::Status CheckInitialState(const JobSpec& spec) {
  const Program& program = spec.executable->program();
  if (!program.is_process())
    return Refused(Option("init"), " is for a process, and this program has a main");
  if (spec.executable->has_secret_state() && spec.initial_clients.empty()) {
    return Refused(Option("init"), " has no shares of the secret state, which would start afresh",
                   "\nhelp: only a simulation's whole folder has them; ", Option("resume"),
                   " carries on a job");
  }
  return Annotate(ServerState(program).Decode(spec.initial_state),
                  Option("init") + ": state.safetensors does not fit the program");
}

}  // namespace

absl::Status CheckOptions(const JobSpec& spec) {
  TRIB_RETURN_IF_ERROR(CheckHasProgram(spec));
  const JobOptions& options = spec.options;
  if (options.cohort && spec.executable->has_parties() && spec.executable->program().is_process()) {
    return Refused(Option("cohort"),
                   " cannot leave out parties: every one has a share of each secret");
  }
  TRIB_RETURN_IF_ERROR(CheckRange("subrounds", options.subrounds, 1, kMaxSubrounds));
  TRIB_RETURN_IF_ERROR(CheckRange("rounds", options.rounds, 0));
  TRIB_RETURN_IF_ERROR(CheckRange("cohort", options.cohort, 1));
  TRIB_RETURN_IF_ERROR(CheckRange("buffer", options.buffer, 1, kMaxSubrounds));
  TRIB_RETURN_IF_ERROR(CheckRange("concurrency", options.concurrency, 1));
  TRIB_RETURN_IF_ERROR(CheckRange("max_staleness", options.max_staleness, 0));
  TRIB_RETURN_IF_ERROR(Speeds::Of(options).status());
  TRIB_RETURN_IF_ERROR(AsynchronousRounds::Check(spec));
  TRIB_RETURN_IF_ERROR(CheckRange("eval_every", options.eval_every, 1));
  TRIB_RETURN_IF_ERROR(CheckRange("patience", options.patience, 1));
  TRIB_RETURN_IF_ERROR(CheckRange("min_clients", options.min_clients, 0));
  TRIB_RETURN_IF_ERROR(CheckRange("fraction_bits", options.fraction_bits, secret::kMinFractionBits,
                                  secret::kMaxFractionBits));
  if (options.round_timeout && *options.round_timeout <= absl::ZeroDuration())
    return Refused(Option("round_timeout"), " must be more than 0");
  if (options.wait && *options.wait < absl::ZeroDuration())
    return Refused(Option("wait"), " must be at least 0");
  TRIB_RETURN_IF_ERROR(PrivacyAccount::Check(spec));
  return CheckRange("clients", options.clients, 0, kMaxClients);
}

absl::Status CheckJob(const JobSpec& spec) {
  TRIB_RETURN_IF_ERROR(CheckOptions(spec));
  TRIB_RETURN_IF_ERROR(Goal::Of(spec).status());
  TRIB_RETURN_IF_ERROR(BindArguments(spec).status());
  TRIB_RETURN_IF_ERROR(spec.executable->program().ResolveParameters(spec.settings).status());
  return spec.initial_state.empty() ? absl::OkStatus() : CheckInitialState(spec);
}

absl::Status CheckDatasets(const JobSpec& spec, const Catalog& catalog) {
  TRIB_RETURN_IF_ERROR(CheckHasProgram(spec));
  for (const DatasetParameter& dataset : spec.executable->datasets()) {
    const std::string& name = dataset.name;
    if (spec.arguments.contains(name) && catalog.Has(name))
      return Refused(name, " is given with both ", Option("arg"), " and ", Option("data"));
    if (spec.arguments.contains(name) || catalog.Has(name)) continue;
    const std::string names = absl::StrJoin(catalog.names(), ", ");
    return Refused("the program needs the dataset ", name, ": ", dataset.type,
                   names.empty() ? "" : absl::StrCat(", but ", Option("data"), " has only ", names),
                   "\nhelp: give ", Option("data", "FILE.toml"), " with a table [", name, "], or ",
                   Option("data", name + "=PATH"));
  }
  return absl::OkStatus();
}

}  // namespace tributary

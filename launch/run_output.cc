#include "launch/run_output.h"

#include "base/error.h"
#include "base/files.h"
#include "base/options.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "compiler/encoding.h"
#include "nlohmann/json.hpp"
#include "report/page.h"
#include "report/tensorboard.h"
#include "runtime/store/run_files.h"

namespace tributary {
namespace {

bool IsSettings(const std::filesystem::path& file) {
  const auto settings = nlohmann::json::parse(ReadFile(file).value_or(""), nullptr, false);
  return settings.contains("command") && settings.contains("digest");
}

// A fingerprint that is equal for runs that differ only in their seed.
std::string ExperimentOf(JobSpec spec, const RunOrigin& origin, const std::string& data) {
  spec.options.seed = 0;
  const JobOptions& options = spec.options;
  const nlohmann::json all = {IdentityOf(spec),
                              options.rounds,
                              options.eval_every.value_or(0),
                              options.patience.value_or(0),
                              options.epsilon.value_or(0),
                              options.delta.value_or(0),
                              options.min_clients.value_or(0),
                              options.min_sites.value_or(0),
                              Sha256(spec.initial_state),
                              data.empty() ? origin.data : std::vector{data}};
  return Sha256(absl::Cord(all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)));
}

absl::StatusOr<std::unique_ptr<RunFolder>> OpenFolder(const std::filesystem::path& path,
                                                      bool resume) {
  if (!resume) {
    TRIB_RETURN_IF_ERROR(run_files::ShelveReveals(path));
    return RunFolder::Replace(path);
  }
  if (const std::string job = run_files::JobIn(path); !job.empty()) {
    return Refused("cannot resume: ", path.string(), " is a copy of job ", job, " of a server",
                   "\nhelp: give ", Option("server"), "; or ", Option("init"),
                   ", which starts a new run from its state");
  }
  return RunFolder::Open(path);
}

}  // namespace

absl::StatusOr<ClaimedFolder> ClaimForRun(const std::filesystem::path& folder) {
  TRIB_ASSIGN_OR_RETURN(ClaimedFolder claim, ClaimedFolder::Claim(folder, "another run"));
  TRIB_RETURN_IF_ERROR(run_files::Prepare(folder));
  // A run that was fetched or killed lacks these, so the user may have taken their names since.
  for (const auto& [name, is_ours] : {std::pair(run_files::kSettings, &IsSettings),
                                      std::pair(run_files::kReport, &report::IsPage),
                                      std::pair(run_files::kProgram, &IsCompiledProgram)}) {
    if (FileExists(folder / name) && !is_ours(folder / name))
      return run_files::InTheWay(folder / name);
  }
  return claim;
}

std::string SettingsText(const JobSpec& spec, const RunOrigin& origin, const std::string& data) {
  const Program& program = spec.executable->program();
  const JobOptions& options = spec.options;
  nlohmann::ordered_json settings = {{"command", origin.command},
                                     {"program", origin.program},
                                     {"digest", Digest(program)},
                                     {"seed", options.seed},
                                     {"subrounds", options.subrounds}};
  if (program.is_process()) settings["rounds"] = options.rounds;
  if (program.uses_secrets()) settings["fraction_bits"] = options.fraction_bits;
  if (options.cohort) settings["cohort"] = *options.cohort;
  if (options.buffer) settings["buffer"] = *options.buffer;
  if (options.concurrency) settings["concurrency"] = *options.concurrency;
  if (options.max_staleness) settings["max_staleness"] = *options.max_staleness;
  if (!options.speeds.empty()) settings["speeds"] = options.speeds;
  if (options.min_clients) settings["min_clients"] = *options.min_clients;
  if (options.min_sites) settings["min_sites"] = *options.min_sites;
  if (!origin.settings.empty()) settings["set"] = origin.settings;
  if (!origin.data.empty()) settings["data"] = origin.data;
  if (!origin.partition.empty()) settings["partition"] = origin.partition;
  if (origin.init) settings["init"] = *origin.init;
  settings[report::kExperimentKey] = ExperimentOf(spec, origin, data);
  return settings.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

absl::Status WriteSettings(const std::filesystem::path& folder, const JobSpec& spec,
                           const RunOrigin& origin, const std::string& data) {
  TRIB_RETURN_IF_ERROR(ReplaceFile(folder / run_files::kProgram,
                                   absl::Cord(EncodeProgram(spec.executable->program()))));
  return ReplaceFile(folder / run_files::kSettings, absl::Cord(SettingsText(spec, origin, data)));
}

absl::Status WriteReport(const std::filesystem::path& folder) {
  if (!FileExists(folder / run_files::kLines)) return absl::OkStatus();
  TRIB_ASSIGN_OR_RETURN(report::Record record, report::Record::Read(folder));
  return ReplaceFile(folder / run_files::kReport,
                     absl::Cord(report::RenderPage({std::move(record)})));
}

absl::StatusOr<RunOutput> RunOutput::Open(const OutputOptions& options) {
  const std::filesystem::path path = options.folder.value_or("");
  TRIB_ASSIGN_OR_RETURN(ClaimedFolder claim, ClaimForRun(path));
  TRIB_ASSIGN_OR_RETURN(std::unique_ptr<RunFolder> folder, OpenFolder(path, options.resume));
  // Events that an earlier part of the run wrote would otherwise end before the run does.
  const bool has_events = options.resume && FileExists(path / run_files::kEvents);
  return RunOutput(std::move(claim), std::move(folder), options.tensorboard || has_events);
}

std::filesystem::path RunOutput::revealed() const { return claim_.path() / run_files::kReveals; }

JobEvents RunOutput::Observe(JobEvents events, const JobSpec& spec, const RunOrigin& origin) {
  events.result = [&, next = std::move(events.result)](const std::string& line) -> absl::Status {
    TRIB_RETURN_IF_ERROR(Record(line, spec, origin));
    return next ? next(line) : absl::OkStatus();
  };
  return events;
}

absl::Status RunOutput::Record(const std::string& line, const JobSpec& spec,
                               const RunOrigin& origin) {
  const std::filesystem::path& path = claim_.path();
  if (std::exchange(has_result_, true))
    return tensorboard_ ? report::AppendEvents(path, line) : absl::OkStatus();
  const std::string data = folder_->checkpoint().value_or(Checkpoint()).membership.pool_data;
  TRIB_RETURN_IF_ERROR(WriteSettings(path, spec, origin, data));
  return tensorboard_ ? report::WriteEvents(path) : absl::OkStatus();
}

absl::Status RunOutput::Close(absl::Status outcome) {
  outcome.Update(run_files::RestoreReveals(claim_.path()));
  // A run that was refused leaves the folder as it found it.
  if (folder_->checkpoint() && (has_result_ || outcome.code() != kRefused)) {
    outcome.Update(folder_->WriteClientsFile());
    outcome.Update(WriteReport(claim_.path()));
    if (tensorboard_ && !has_result_) outcome.Update(report::WriteEvents(claim_.path()));
  }
  return outcome;
}

}  // namespace tributary

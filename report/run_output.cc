#include "report/run_output.h"

#include "base/error.h"
#include "base/files.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "compiler/encoding.h"
#include "nlohmann/json.hpp"
#include "report/page.h"
#include "runtime/store/run_files.h"

namespace tributary {
namespace {

bool IsSettings(const std::filesystem::path& file) {
  const auto settings = nlohmann::json::parse(ReadFile(file).value_or(""), nullptr, false);
  return settings.contains("command") && settings.contains("digest");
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
  for (const auto& [name, is_ours] :
       {std::pair(run_files::kSettings, &IsSettings), std::pair(run_files::kReport, &IsReport),
        std::pair(run_files::kProgram, &IsCompiledProgram)}) {
    if (FileExists(folder / name) && !is_ours(folder / name))
      return run_files::InTheWay(folder / name);
  }
  return claim;
}

absl::Status WriteSettings(const std::filesystem::path& folder, const JobSpec& spec,
                           const RunOrigin& origin) {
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
  if (options.min_clients) settings["min_clients"] = *options.min_clients;
  if (options.min_sites) settings["min_sites"] = *options.min_sites;
  if (!origin.settings.empty()) settings["set"] = origin.settings;
  if (!origin.data.empty()) settings["data"] = origin.data;
  if (!origin.partition.empty()) settings["partition"] = origin.partition;
  if (origin.init) settings["init"] = *origin.init;
  const std::string text = settings.dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
  TRIB_RETURN_IF_ERROR(
      ReplaceFile(folder / run_files::kProgram, absl::Cord(EncodeProgram(program))));
  return ReplaceFile(folder / run_files::kSettings, absl::Cord(text + "\n"));
}

absl::Status WriteReport(const std::filesystem::path& folder) {
  if (!FileExists(folder / run_files::kLines)) return absl::OkStatus();
  TRIB_ASSIGN_OR_RETURN(std::string page, RenderReport({folder}));
  return ReplaceFile(folder / run_files::kReport, absl::Cord(std::move(page)));
}

absl::StatusOr<RunOutput> RunOutput::Open(const std::filesystem::path& path, bool resume) {
  TRIB_ASSIGN_OR_RETURN(ClaimedFolder claim, ClaimForRun(path));
  TRIB_ASSIGN_OR_RETURN(std::unique_ptr<RunFolder> folder, OpenFolder(path, resume));
  return RunOutput(std::move(claim), std::move(folder));
}

std::filesystem::path RunOutput::revealed() const { return claim_.path() / run_files::kReveals; }

JobEvents RunOutput::Observe(JobEvents events, const JobSpec& spec, const RunOrigin& origin) {
  events.result = [&, next = std::move(events.result)](const std::string& line) -> absl::Status {
    if (!has_result_) TRIB_RETURN_IF_ERROR(WriteSettings(claim_.path(), spec, origin));
    has_result_ = true;
    return next ? next(line) : absl::OkStatus();
  };
  return events;
}

absl::Status RunOutput::Close(absl::Status outcome) {
  outcome.Update(run_files::RestoreReveals(claim_.path()));
  // A run that was refused leaves the folder as it found it.
  if (folder_->checkpoint() && (has_result_ || outcome.code() != kRefused)) {
    outcome.Update(folder_->WriteClientsFile());
    outcome.Update(WriteReport(claim_.path()));
  }
  return outcome;
}

}  // namespace tributary

#include "cmd/run_command.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status_macros.h"
#include "base/thread_pool.h"
#include "cmd/command_line.h"
#include "cmd/console.h"
#include "cmd/program_file.h"
#include "runtime/launch.h"
#include "runtime/run_folder.h"

namespace tributary {
namespace {

constexpr int64_t kMaxArgumentBytes = int64_t{256} << 20;

absl::StatusOr<JobSpec> MakeSpec(const std::string& file, const std::vector<std::string>& set_flags,
                                 const RunFlags& flags) {
  TRIB_ASSIGN_OR_RETURN(LoadedProgram loaded, LoadProgram(file, set_flags));
  JobSpec spec{.settings = std::move(loaded.settings), .options = flags.options};
  TRIB_ASSIGN_OR_RETURN(spec.executable, Executable::Create(std::move(loaded.program)));
  TRIB_ASSIGN_OR_RETURN(spec.arguments, ParseAssignments("--arg", flags.arguments));
  for (auto& [name, json] : spec.arguments) {
    if (!json.starts_with('@')) continue;
    absl::StatusOr<std::string> content = ReadFile(json.substr(1), kMaxArgumentBytes);
    if (!content.ok()) return Annotate(content.status(), "--arg " + name);
    json = *std::move(content);
  }
  return spec;
}

absl::Status Launch(JobSpec spec, const RunFlags& flags, const JobEvents& events) {
  TRIB_ASSIGN_OR_RETURN(const Catalog catalog, Catalog::FromFlags(flags.data, flags.partition));
  if (flags.server) {
    TRIB_RETURN_IF_ERROR(RequireInsecure(flags.insecure));
    return RunOnServer(std::move(spec), catalog, *flags.server, events);
  }
  if (!flags.workers)
    return RunInProcess(spec, catalog, flags.threads.value_or(AllowedCores()), events);
  const LocalWorkers workers{
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("trib-worker"),
      *flags.workers, flags.threads.value_or(std::max(AllowedCores() / *flags.workers, 1)),
      flags.data, flags.partition};
  return RunOnLocalWorkers(spec, catalog, workers, events);
}

}  // namespace

absl::Status RunCommand(const std::string& file, const std::vector<std::string>& set_flags,
                        const RunFlags& flags) {
  SetLogLevel(LogLevel::kWarning);
  TRIB_ASSIGN_OR_RETURN(JobSpec spec, MakeSpec(file, set_flags, flags));
  std::optional<RunFolder> folder;
  if (flags.out) {
    TRIB_ASSIGN_OR_RETURN(folder, RunFolder::Open(*flags.out));
  }
  Console console(spec.executable->program().is_process() ? spec.options.rounds : 0);
  JobEvents events{.result =
                       [&](const std::string& line) {
                         if (folder) TRIB_RETURN_IF_ERROR(folder->AddLine(line));
                         return console.Result(line);
                       },
                   .print = [&](const std::string& line) { console.Message(line); },
                   .notice = [&](const std::string& line) { console.Message("trib: " + line); }};
  if (folder) events.state = [&](const absl::Cord& state) { return folder->SaveState(state); };
  return Launch(std::move(spec), flags, events);
}

}  // namespace tributary

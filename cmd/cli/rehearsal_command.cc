#include "cmd/cli/rehearsal_command.h"

#include <algorithm>
#include <string>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/synchronization/mutex.h"
#include "base/byte_count.h"
#include "base/error.h"
#include "base/log.h"
#include "base/status_macros.h"
#include "base/thread_pool.h"
#include "cmd/cli/console.h"
#include "cmd/cli/release_text.h"
#include "compiler/explain.h"
#include "executors/joint/forecast.h"
#include "launch/option_effects.h"
#include "runtime/rehearsal.h"

namespace tributary {
namespace {

// Prints what a rehearsal's threads report. Thread-safe.
class Transcript {
 public:
  void Add(const std::string& text, int64_t bytes = 0) {
    const absl::MutexLock lock(mutex_);
    bytes_ += bytes;
    status_.Update(WriteOutput(text));
  }

  absl::StatusOr<int64_t> BytesReleased() {
    const absl::MutexLock lock(mutex_);
    TRIB_RETURN_IF_ERROR(status_);
    return bytes_;
  }

 private:
  absl::Mutex mutex_;
  int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
};

std::string Introduction(const Program& program, const PolicySource& policy) {
  std::string text = absl::StrCat("A rehearsal on this site's rows, under ",
                                  policy.file ? policy.file->string() : "the default policy",
                                  ". Nothing is sent.\n");
  if (std::ranges::any_of(program.entries(), HasSecureSum))
    text += "Its secure sums are over this site alone. In a real job they need other sites too.\n";
  return text;
}

std::string Conclusion(const absl::Status& outcome, int64_t bytes, bool uses_secrets) {
  const std::string size = bytes == 0 ? "nothing" : FormatBytes(bytes);
  if (!outcome.ok()) return absl::StrCat("The job would stop, after ", size, " had left.\n");
  if (!uses_secrets)
    return absl::StrCat("The policy allows this. In all, ", size, " would leave.\n");
  return "The policy allows the job to start. What it reveals depends on the other parties' data,\n"
         "so it cannot run here.\n";
}

}  // namespace

void RehearsalFlags::AddTo(CLI::App& explain) {
  AddDataFlags(explain, run.data, run.partition);
  explain.get_option("--data")->description(
      "A site's datasets: run on them as the site would, and show the values that would leave");
  explain.add_option("--policy", policy.file, "The site's policy (default: the default one)")
      ->type_name("FILE.toml");
  AddArgumentFlag(explain, run.arguments);
  explain.add_option("--rounds", run.options.rounds, "Rounds of a process to rehearse")
      ->capture_default_str();
  for (const char* const name : {"--partition", "--policy", "--arg", "--rounds"})
    explain.get_option(name)->needs("--data");
}

absl::Status ExplainOnRows(const ProgramFlags& program, const RehearsalFlags& flags) {
  RunFlags run = flags.run;
  run.program = program;
  RehearsedSite site{.policy = flags.policy, .threads = AllowedCores()};
  TRIB_ASSIGN_OR_RETURN(site.data, Catalog::FromFlags(run.data, run.partition));
  TRIB_ASSIGN_OR_RETURN(JobSpec spec, MakeSpec(run, site.data));
  const std::shared_ptr<const Executable> executable = spec.executable;
  if (!executable->program().is_process() && run.options.rounds != 1)
    return Refused("--rounds can have no effect on a main, which runs once; leave it out");
  TRIB_RETURN_IF_ERROR(flags.policy.Read().status());

  Transcript transcript;
  transcript.Add(WithoutControls(Explain(executable->program(), ForecastTraffic) + "\n" +
                                 Introduction(executable->program(), flags.policy)));
  site.on_release = [&](const AuditedRelease& release) {
    transcript.Add("\n" + ReleaseText(release, /*is_rehearsal=*/true), release.bytes);
  };
  const JobEvents events{
      .result =
          [&](const std::string& line) {
            transcript.Add("\nFrom this site alone, the analyst would get\n  " + line + "\n");
            return absl::OkStatus();
          },
      .notice = [](const std::string&) {}};
  // The site's log would only repeat the refusal that this returns.
  SetLogLevel(LogLevel::kSilent);
  const absl::Status outcome = Rehearse(std::move(spec), site, events);
  TRIB_ASSIGN_OR_RETURN(const int64_t bytes, transcript.BytesReleased());
  TRIB_RETURN_IF_ERROR(
      WriteOutput("\n" + Conclusion(outcome, bytes, executable->program().uses_secrets())));
  return outcome;
}

}  // namespace tributary

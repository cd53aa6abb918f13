#ifndef TRIBUTARY_LAUNCH_RUN_OUTPUT_H_
#define TRIBUTARY_LAUNCH_RUN_OUTPUT_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/folders.h"
#include "runtime/job/job_spec.h"
#include "runtime/store/run_folder.h"

// What a run writes beside its checkpoint, in the folder that the user has named for it.
namespace tributary {

// How the user asked for a run. The report shows it, so it must hold no password.
struct RunOrigin {
  std::string command;
  std::string program;
  // Each is NAME=VALUE, or for `data` a TOML file.
  std::vector<std::string> settings;
  std::vector<std::string> data;
  std::string partition;
  std::optional<std::string> init;
};

// docs/commands.md describes these, under the flags of `trib run`.
struct OutputOptions {
  std::optional<std::filesystem::path> folder;  // The option "out".
  bool resume = false;
  bool tensorboard = false;
};

// Refuses a folder that another run is using, or in which a run would replace what no run wrote.
absl::StatusOr<ClaimedFolder> ClaimForRun(const std::filesystem::path& folder);

// The text of settings.json. `data` is the fingerprint of the datasets, if that is known.
std::string SettingsText(const JobSpec& spec, const RunOrigin& origin,
                         const std::string& data = "");

// Writes settings.json and run.pb, with which the run can be repeated, or resumed by a later
// release.
absl::Status WriteSettings(const std::filesystem::path& folder, const JobSpec& spec,
                           const RunOrigin& origin, const std::string& data = "");

// Writes report.html, unless the run has no result yet.
absl::Status WriteReport(const std::filesystem::path& folder);

// The folder of a run whose session is in this process.
class RunOutput {
 public:
  // Claims the folder. Without `resume`, a run that is there is set aside at the first commit.
  static absl::StatusOr<RunOutput> Open(const OutputOptions& options);

  // The session's host gets these two.
  RunFolder& folder() const { return *folder_; }
  std::filesystem::path revealed() const;

  // Returns observers that write the settings at the first result, and then do as `events` do.
  // Until that result the folder may still hold another run. They must not outlive the arguments,
  // and this object must not move.
  JobEvents Observe(JobEvents events, const JobSpec& spec, const RunOrigin& origin);

  // Completes the folder once the session has ended with `outcome`. It returns that, or else its
  // own failure.
  absl::Status Close(absl::Status outcome);

 private:
  RunOutput(ClaimedFolder claim, std::unique_ptr<RunFolder> folder, bool tensorboard)
      : claim_(std::move(claim)), folder_(std::move(folder)), tensorboard_(tensorboard) {}

  absl::Status Record(const std::string& line, const JobSpec& spec, const RunOrigin& origin);

  ClaimedFolder claim_;
  std::unique_ptr<RunFolder> folder_;
  bool tensorboard_;
  bool has_result_ = false;
};

}  // namespace tributary

#endif  // TRIBUTARY_LAUNCH_RUN_OUTPUT_H_

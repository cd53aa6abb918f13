#ifndef TRIBUTARY_RUNTIME_STORE_RUN_FILES_H_
#define TRIBUTARY_RUNTIME_STORE_RUN_FILES_H_

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/status.h"

// The files of a run's folder. See docs/formats.md.
namespace tributary::run_files {

inline constexpr const char* kLines = "metrics.jsonl";
inline constexpr const char* kState = "state.safetensors";
// A round's state has this name until its commit is done.
inline constexpr const char* kNextState = "state.next";
inline constexpr const char* kClients = "clients.safetensors";
inline constexpr const char* kBest = "best.safetensors";
// A folder of the states that an asynchronous simulation still needs.
inline constexpr const char* kEarlierStates = "earlier_states";
// The sites that the result of a main covers.
inline constexpr const char* kSites = "sites.json";
inline constexpr const char* kDatabase = "run.sqlite";
// A folder of copies from a server has this in place of the database. It holds the job's id.
inline constexpr const char* kJob = "job.txt";
// RunOutput, in launch/, writes these.
inline constexpr const char* kProgram = "run.pb";
inline constexpr const char* kSettings = "settings.json";
inline constexpr const char* kReport = "report.html";
inline constexpr const char* kEvents = "events.out.tfevents.tributary";
inline constexpr const char* kReveals = "revealed";

// The tensors of one client in kClients have names that start with this.
std::string ClientPrefix(std::string_view client);

// The id of the job whose copy is in `folder`, or nothing.
std::string JobIn(const std::filesystem::path& folder);

// Whether `path` is, or would be, one of the files of a run.
bool BelongsToRun(const std::filesystem::path& path);

// Makes a folder that the user has named, and the caller has claimed, ready for a run. It finishes
// what a crash cut short, and refuses a folder in which a run would replace what no run wrote.
absl::Status Prepare(const std::filesystem::path& folder);
// Returns the refusal of such a file.
absl::Status InTheWay(const std::filesystem::path& file);
// Returns the refusal of a state that is not the one that the checkpoint names.
absl::Status ChecksumMismatch(const std::filesystem::path& file);

// A new run may reveal before its first commit, which sets the earlier run aside. Until then the
// earlier reveals wait on a shelf. Restoring puts them in place of the new ones, if they still
// wait.
absl::Status ShelveReveals(const std::filesystem::path& folder);
absl::Status RestoreReveals(const std::filesystem::path& folder);

// Moves the files of a run, and its shelved reveals, to the folder `previous` beside them. The run
// that was there becomes `previous.N`, with a new highest number. A run without a result goes
// straight to such a folder, so that it pushes out none that has one. Nothing is removed.
absl::Status SetAside(const std::filesystem::path& folder);

// Makes a prepared folder the place for copies of a server's `job`. Another run is set aside.
absl::Status Dedicate(const std::filesystem::path& folder, const std::string& job);

}  // namespace tributary::run_files

#endif  // TRIBUTARY_RUNTIME_STORE_RUN_FILES_H_

#ifndef TRIBUTARY_RUNTIME_RUN_FILES_H_
#define TRIBUTARY_RUNTIME_RUN_FILES_H_

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/status.h"

// The files of a run's folder. See docs/formats.md.
namespace tributary::run_files {

inline constexpr const char* kLines = "metrics.jsonl";
inline constexpr const char* kState = "state.safetensors";
// The state of a round from before its commit until its renaming.
inline constexpr const char* kNextState = "state.next";
inline constexpr const char* kClients = "clients.safetensors";
inline constexpr const char* kBest = "best.safetensors";
inline constexpr const char* kDatabase = "run.sqlite";
// In place of the database, where the files are copies from a server. It has the job's id.
inline constexpr const char* kJob = "job.txt";
// The command that runs a job writes these.
inline constexpr const char* kProgram = "run.pb";
inline constexpr const char* kSettings = "settings.json";
inline constexpr const char* kReport = "report.html";
inline constexpr const char* kReveals = "revealed";

// The tensors of one client in kClients have names that start with this.
std::string ClientPrefix(std::string_view client);

// A new run may reveal before its first commit, which sets the earlier run aside. Until then the
// earlier reveals wait on a shelf. Restoring puts them in place of the new ones, if they still
// wait.
absl::Status ShelveReveals(const std::filesystem::path& folder);
absl::Status RestoreReveals(const std::filesystem::path& folder);

// Moves the files of a run, and its shelved reveals, to the folder `previous` beside them.
// A run without a result is discarded instead, so that it pushes out none that has one. A move
// that a crash cut short is finished.
absl::Status SetAside(const std::filesystem::path& folder);

}  // namespace tributary::run_files

#endif  // TRIBUTARY_RUNTIME_RUN_FILES_H_

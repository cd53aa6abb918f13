#include "runtime/run_files.h"

#include <system_error>

#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/folders.h"
#include "base/status_macros.h"

namespace tributary::run_files {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPrevious = "previous";
constexpr const char* kShelf = "revealed.earlier";
// In kPrevious, from when the run before has left it until the whole of the next has come.
constexpr const char* kMoving = "moving";

constexpr const char* kOfARun[] = {
    kDatabase, "run.sqlite-wal", "run.sqlite-shm", kNextState, kState,  kClients,
    kBest,     kLines,           kSettings,        kProgram,   kReport, kJob};

bool HasContent(const fs::path& path) {
  std::error_code ignored;
  return FileExists(path) && !fs::is_empty(path, ignored);
}

void RemoveAll(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

// A database without a line is of a process that never finished a round.
bool HasResult(const fs::path& folder) {
  return HasContent(folder / kLines) ||
         (!FileExists(folder / kDatabase) &&
          (HasContent(folder / kState) || HasContent(folder / kShelf)));
}

void Discard(const fs::path& folder, const char* reveals) {
  for (const char* const file : kOfARun) RemoveFile(folder / file);
  RemoveAll(folder / reveals);
}

absl::Status Unshelve(const fs::path& folder, const fs::path& to) {
  if (!FileExists(folder / kShelf)) return absl::OkStatus();
  if (HasContent(folder / kShelf)) return RenameFile(folder / kShelf, to);
  RemoveAll(folder / kShelf);
  return absl::OkStatus();
}

}  // namespace

std::string ClientPrefix(std::string_view client) {
  return absl::StrReplaceAll(client, {{"%", "%25"}, {"/", "%2F"}}) + "/";
}

absl::Status ShelveReveals(const fs::path& folder) {
  TRIB_RETURN_IF_ERROR(RestoreReveals(folder));
  return FileExists(folder / kReveals) ? RenameFile(folder / kReveals, folder / kShelf)
                                       : MakeFolder(folder / kShelf);
}

absl::Status RestoreReveals(const fs::path& folder) {
  if (FileExists(folder / kShelf)) RemoveAll(folder / kReveals);
  return Unshelve(folder, folder / kReveals);
}

absl::Status SetAside(const fs::path& folder) {
  const fs::path previous = folder / kPrevious;
  if (!FileExists(previous / kMoving)) {
    if (!HasResult(folder)) {
      Discard(folder, kShelf);
      return absl::OkStatus();
    }
    TRIB_RETURN_IF_ERROR(MakeFolder(previous));
    Discard(previous, kReveals);
    TRIB_RETURN_IF_ERROR(ReplaceFile(previous / kMoving, {}));
  }
  TRIB_RETURN_IF_ERROR(Unshelve(folder, previous / kReveals));
  for (const char* const file : kOfARun) {
    if (FileExists(folder / file)) TRIB_RETURN_IF_ERROR(RenameFile(folder / file, previous / file));
  }
  RemoveFile(previous / kMoving);
  return absl::OkStatus();
}

}  // namespace tributary::run_files

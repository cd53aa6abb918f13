#include "runtime/store/run_files.h"

#include <algorithm>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "base/error.h"
#include "base/files.h"
#include "base/folders.h"
#include "base/status_macros.h"
#include "base/unique_id.h"
#include "compiler/program.h"
#include "runtime/store/run_database.h"

namespace tributary::run_files {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPrevious = "previous";
constexpr const char* kShelf = "revealed.earlier";
// It is in the folder that a run is moving to, until all of that run has come.
constexpr const char* kMoving = "moving";
constexpr int64_t kMaxJobFileBytes = 100;

constexpr const char* kOfARun[] = {
    kDatabase,     "run.sqlite-wal", "run.sqlite-shm", kNextState, kState,  kClients, kBest,
    kLines,        kSites,           kSettings,        kProgram,   kReport, kEvents,  kJob,
    kEarlierStates};

// A link counts even if it leads nowhere.
bool IsTaken(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(fs::symlink_status(path, ignored));
}

bool HasContent(const fs::path& path) {
  std::error_code ignored;
  return FileExists(path) && !fs::is_empty(path, ignored);
}

std::vector<fs::path> Entries(const fs::path& folder) {
  std::error_code ignored;
  return {fs::directory_iterator(folder, ignored), fs::directory_iterator()};
}

bool HasRun(const fs::path& folder) {
  return FileExists(folder / kDatabase) || !JobIn(folder).empty();
}

// A delivery is named after its entry point.
bool IsDelivery(const fs::path& file) {
  const std::string name = file.stem().string();
  const std::string_view entry = std::string_view(name).substr(0, name.find('-'));
  return absl::StrContains(file.filename().string(), ".json") &&
         (entry == Program::kMain || entry == Program::kInitialize || entry == Program::kStep ||
          entry == Program::kEvaluate);
}

// Removing a folder fails unless it is empty, so whatever else is in there stays.
void RemoveDeliveries(const fs::path& reveals) {
  if (!IsFolder(reveals)) return;
  for (const fs::path& party : Entries(reveals)) {
    if (!IsFolder(party)) continue;
    for (const fs::path& file : Entries(party)) {
      if (IsDelivery(file)) RemoveFile(file);
    }
    RemoveFile(party);
  }
  RemoveFile(reveals);
}

absl::Status Unshelve(const fs::path& folder, const fs::path& to) {
  if (!IsTaken(folder / kShelf)) return absl::OkStatus();
  if (HasContent(folder / kShelf))
    return IsTaken(to) ? InTheWay(to) : RenameFile(folder / kShelf, to);
  RemoveFile(folder / kShelf);
  return absl::OkStatus();
}

// The N of `previous.N`, and 0 for any other name.
int NumberOf(const fs::path& path) {
  const std::string name = path.filename().string();
  int number = 0;
  return path.stem() == kPrevious && absl::SimpleAtoi(name.substr(name.rfind('.') + 1), &number)
             ? number
             : 0;
}

fs::path NextNumbered(const fs::path& folder) {
  int64_t highest = 0;
  for (const fs::path& entry : Entries(folder))
    highest = std::max<int64_t>(highest, NumberOf(entry));
  return folder / absl::StrCat(kPrevious, ".", highest + 1);
}

// Frees `previous` and returns it, unless that is the user's own or a run is going on in it.
absl::StatusOr<fs::path> MakeRoom(const fs::path& folder) {
  const fs::path previous = folder / kPrevious;
  if (!IsTaken(previous) || (IsFolder(previous) && !HasContent(previous))) return previous;
  if (!IsFolder(previous) || !HasRun(previous)) return NextNumbered(folder);
  const absl::StatusOr<ClaimedFolder> claim = ClaimedFolder::Claim(previous, "another run");
  if (!claim.ok()) return NextNumbered(folder);
  TRIB_RETURN_IF_ERROR(RenameFile(previous, NextNumbered(folder)));
  return previous;
}

absl::Status FinishMove(const fs::path& folder, const fs::path& to) {
  TRIB_RETURN_IF_ERROR(Unshelve(folder, to / kReveals));
  for (const char* const file : kOfARun) {
    if (!IsTaken(folder / file)) continue;
    if (IsTaken(to / file)) return InTheWay(to / file);
    TRIB_RETURN_IF_ERROR(RenameFile(folder / file, to / file));
  }
  RemoveFile(to / kMoving);
  return absl::OkStatus();
}

}  // namespace

std::string ClientPrefix(std::string_view client) {
  return absl::StrReplaceAll(client, {{"%", "%25"}, {"/", "%2F"}}) + "/";
}

std::string JobIn(const fs::path& folder) {
  std::string id = ReadFile(folder / kJob, kMaxJobFileBytes).value_or("");
  absl::StripAsciiWhitespace(&id);
  return IsUniqueId(id) ? id : "";
}

bool BelongsToRun(const fs::path& path) {
  std::error_code ignored;
  const fs::path file = fs::weakly_canonical(fs::absolute(path), ignored);
  return std::ranges::count(kOfARun, file.filename()) > 0 && HasRun(file.parent_path());
}

absl::Status InTheWay(const fs::path& file) {
  return Refused(file.string(), " is not from a run, and a run needs that name",
                 "\nhelp: name another folder, or move it away");
}

absl::Status ChecksumMismatch(const fs::path& file) {
  return Refused(file.string(), " is damaged: it does not match the checksum in ", kDatabase);
}

absl::Status Prepare(const fs::path& folder) {
  for (const fs::path& to : Entries(folder)) {
    if (to.stem() != kPrevious || !FileExists(to / kMoving) || !(HasRun(to) || HasRun(folder)))
      continue;
    TRIB_RETURN_IF_ERROR(ShelveReveals(folder));
    TRIB_RETURN_IF_ERROR(FinishMove(folder, to));
  }
  const bool has_database = FileExists(folder / kDatabase);
  if (has_database) TRIB_RETURN_IF_ERROR(RunDatabase::OpenToRead(folder).status());
  if (has_database && IsTaken(folder / kJob)) return InTheWay(folder / kJob);
  const bool has_run = HasRun(folder);
  if (IsTaken(folder / kShelf) &&
      (!IsFolder(folder / kShelf) || (!has_run && HasContent(folder / kShelf)))) {
    return InTheWay(folder / kShelf);
  }
  TRIB_RETURN_IF_ERROR(RestoreReveals(folder));
  if (IsTaken(folder / kReveals) && (!has_run || !IsFolder(folder / kReveals)))
    return InTheWay(folder / kReveals);
  for (const char* const file : kOfARun) {
    if (!has_run && IsTaken(folder / file)) return InTheWay(folder / file);
  }
  return absl::OkStatus();
}

absl::Status ShelveReveals(const fs::path& folder) {
  TRIB_RETURN_IF_ERROR(RestoreReveals(folder));
  return FileExists(folder / kReveals) ? RenameFile(folder / kReveals, folder / kShelf)
                                       : MakeFolder(folder / kShelf);
}

absl::Status RestoreReveals(const fs::path& folder) {
  if (FileExists(folder / kShelf)) RemoveDeliveries(folder / kReveals);
  return Unshelve(folder, folder / kReveals);
}

absl::Status SetAside(const fs::path& folder) {
  if (!HasRun(folder)) return Unshelve(folder, folder / kReveals);
  TRIB_ASSIGN_OR_RETURN(const fs::path to,
                        HasContent(folder / kLines) ? MakeRoom(folder) : NextNumbered(folder));
  TRIB_RETURN_IF_ERROR(MakeFolder(to));
  TRIB_RETURN_IF_ERROR(ReplaceFile(to / kMoving, {}));
  return FinishMove(folder, to);
}

absl::Status Dedicate(const fs::path& folder, const std::string& job) {
  if (JobIn(folder) == job) return absl::OkStatus();
  TRIB_RETURN_IF_ERROR(ShelveReveals(folder));
  TRIB_RETURN_IF_ERROR(SetAside(folder));
  return ReplaceFile(folder / kJob, absl::Cord(job + "\n"));
}

}  // namespace tributary::run_files

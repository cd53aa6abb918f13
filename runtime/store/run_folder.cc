#include "runtime/store/run_folder.h"

#include <cerrno>
#include <fstream>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/folders.h"
#include "base/options.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "nlohmann/json.hpp"
#include "runtime/store/run_files.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

// Only a server's folders have it, since only a server has sites.
constexpr const char* kMembership = "attendees.next";

absl::StatusOr<absl::Cord> ReadCord(const fs::path& path) {
  TRIB_ASSIGN_OR_RETURN(std::string content, ReadFile(path));
  return absl::Cord(std::move(content));
}

fs::path EarlierState(const fs::path& folder, int64_t round) {
  return folder / run_files::kEarlierStates / absl::StrCat(round, ".safetensors");
}

absl::Cord SitesFile(const Coverage& coverage) {
  const nlohmann::ordered_json names = {{"sites", coverage.sites}, {"absent", coverage.absent}};
  return absl::Cord(names.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

}  // namespace

absl::StatusOr<std::unique_ptr<RunFolder>> RunFolder::Open(const fs::path& path) {
  std::unique_ptr<RunFolder> folder(new RunFolder(path));
  const bool has_state = FileExists(path / run_files::kState);
  if (!has_state || FileExists(path / run_files::kDatabase)) TRIB_RETURN_IF_ERROR(folder->Load());
  if (folder->checkpoint_ || !has_state) return folder;
  return Refused("cannot resume: ", path.string(), " has a ", run_files::kState, ", but no ",
                 run_files::kDatabase, " that says of which run\nhelp: ", Option("init"),
                 " starts a new run from that state");
}

std::unique_ptr<RunFolder> RunFolder::Replace(const fs::path& path) {
  return std::unique_ptr<RunFolder>(new RunFolder(path));
}

absl::Status RunFolder::Load() {
  TRIB_ASSIGN_OR_RETURN(database_, RunDatabase::Open(path_));
  TRIB_ASSIGN_OR_RETURN(checkpoint_, database_->ReadCheckpoint());
  return FinishRename();
}

// The next state was committed if the checkpoint has its hash. Otherwise its round was cut short.
absl::Status RunFolder::FinishRename() const {
  const fs::path next = path_ / run_files::kNextState;
  if (!FileExists(next)) return absl::OkStatus();
  TRIB_ASSIGN_OR_RETURN(const absl::Cord state, ReadCord(next));
  if (checkpoint_ && Sha256(state) == checkpoint_->state_sha256) {
    TRIB_RETURN_IF_ERROR(KeepIfBest(state));
    return RenameFile(next, path_ / run_files::kState);
  }
  RemoveFile(next);
  return absl::OkStatus();
}

// This runs before the committed state is renamed, so that FinishRename repeats it after a crash.
absl::Status RunFolder::KeepIfBest(const absl::Cord& state) const {
  const bool is_best =
      checkpoint_ && checkpoint_->best && checkpoint_->best->round == checkpoint_->round;
  return is_best ? ReplaceFile(path_ / run_files::kBest, state) : absl::OkStatus();
}

absl::StatusOr<int64_t> RunFolder::Begin() {
  const absl::MutexLock lock(mutex_);
  if (!database_) return 0;
  TRIB_ASSIGN_OR_RETURN(const int64_t epoch, database_->BeginEpoch());
  if (checkpoint_) TRIB_RETURN_IF_ERROR(RewriteLines());
  return epoch;
}

std::optional<Checkpoint> RunFolder::checkpoint() const {
  const absl::MutexLock lock(mutex_);
  return checkpoint_;
}

absl::StatusOr<absl::Cord> RunFolder::State() const {
  TRIB_ASSIGN_OR_RETURN(absl::Cord state, ReadCord(path_ / run_files::kState));
  if (checkpoint_ && Sha256(state) == checkpoint_->state_sha256) return state;
  return run_files::ChecksumMismatch(path_ / run_files::kState);
}

absl::StatusOr<absl::Cord> RunFolder::ReadState() const {
  const absl::MutexLock lock(mutex_);
  return State();
}

absl::StatusOr<absl::Cord> RunFolder::ReadEarlierState(int64_t round) const {
  const absl::MutexLock lock(mutex_);
  TRIB_ASSIGN_OR_RETURN(absl::Cord state, ReadCord(EarlierState(path_, round)));
  if (checkpoint_ && Sha256(state) == checkpoint_->earlier_states.at(round)) return state;
  return run_files::ChecksumMismatch(EarlierState(path_, round));
}

absl::Status RunFolder::KeepEarlierStates(Checkpoint& next) const {
  if (!checkpoint_) return absl::OkStatus();
  for (auto& [round, sha256] : next.earlier_states) {
    if (round != checkpoint_->round) {
      sha256 = checkpoint_->earlier_states.at(round);
      continue;
    }
    sha256 = checkpoint_->state_sha256;
    TRIB_RETURN_IF_ERROR(MakeFolder(path_ / run_files::kEarlierStates));
    TRIB_ASSIGN_OR_RETURN(const absl::Cord state, ReadCord(path_ / run_files::kState));
    TRIB_RETURN_IF_ERROR(ReplaceFile(EarlierState(path_, round), state));
  }
  return absl::OkStatus();
}

// Removes those of the commit before that `last` no longer has.
void RunFolder::DropEarlierStates(const Checkpoint& last) const {
  if (!checkpoint_) return;
  for (const auto& [round, sha256] : checkpoint_->earlier_states) {
    if (!last.earlier_states.contains(round)) RemoveFile(EarlierState(path_, round));
  }
}

absl::StatusOr<std::vector<StoredClient>> RunFolder::ReadClients() const {
  const absl::MutexLock lock(mutex_);
  return database_ ? database_->ReadClients() : std::vector<StoredClient>();
}

absl::StatusOr<std::string> RunFolder::LastLine() const {
  const absl::MutexLock lock(mutex_);
  return database_ ? database_->LastLine() : std::string();
}

absl::Status RunFolder::RewriteLines() const {
  TRIB_ASSIGN_OR_RETURN(const absl::Cord lines, database_->Lines());
  return ReplaceFile(path_ / run_files::kLines, lines);
}

absl::Status RunFolder::Commit(Checkpoint checkpoint, const absl::Cord& state,
                               std::span<const StoredClient> clients,
                               std::span<const RoundLine> lines) {
  const absl::MutexLock lock(mutex_);
  if (!database_) {
    TRIB_RETURN_IF_ERROR(run_files::SetAside(path_));
    TRIB_RETURN_IF_ERROR(Load());
  }
  const fs::path next = path_ / run_files::kNextState;
  const bool repeats_round = checkpoint_ && checkpoint_->round == checkpoint.round;
  TRIB_RETURN_IF_ERROR(KeepEarlierStates(checkpoint));
  if (!state.empty()) {
    if (const absl::Status written = WriteFile(next, state); !written.ok()) {
      RemoveFile(next);
      return written;
    }
  }
  if (!checkpoint.membership.unmasked.empty()) RemoveFile(path_ / kMembership);
  // If this fails, only the next Open can tell whether it reached the disk, so the next state
  // stays.
  TRIB_RETURN_IF_ERROR(database_->Commit(checkpoint, clients, lines, repeats_round));
  DropEarlierStates(checkpoint);
  checkpoint_ = std::move(checkpoint);
  if (!clients.empty()) RemoveFile(path_ / run_files::kClients);
  TRIB_RETURN_IF_ERROR(KeepIfBest(state));
  if (!state.empty()) TRIB_RETURN_IF_ERROR(RenameFile(next, path_ / run_files::kState));
  if (repeats_round) return RewriteLines();
  std::string text;
  for (const RoundLine& line : lines) absl::StrAppend(&text, line.text, "\n");
  const fs::path file = path_ / run_files::kLines;
  if (text.empty() || std::ofstream(file, std::ios::app) << text << std::flush)
    return absl::OkStatus();
  return Failed("cannot write ", file.string(), ": ", std::generic_category().message(errno));
}

// The file is not synced, which would slow each round. If it is lost, the sites still refuse to
// unmask a second sum.
void RunFolder::NoteMembership(MembershipSnapshot membership) {
  const absl::MutexLock lock(mutex_);
  const fs::path file = path_ / kMembership;
  const fs::path written = fs::path(file).concat(".part");
  if (std::ofstream(written) << Checkpoint{.membership = std::move(membership)}.Encode()
                             << std::flush)
    RenameFile(written, file).IgnoreError();
}

std::optional<MembershipSnapshot> RunFolder::ReadMembership() const {
  const absl::MutexLock lock(mutex_);
  absl::StatusOr<Checkpoint> noted = Checkpoint::Decode(ReadFile(path_ / kMembership).value_or(""));
  if (noted.ok() && !noted->membership.unmasked.empty()) return std::move(noted->membership);
  return checkpoint_ ? std::optional(checkpoint_->membership) : std::nullopt;
}

absl::Status RunFolder::AddMessage(JobEvent::Kind kind, std::string_view text) {
  const absl::MutexLock lock(mutex_);
  return database_->AddMessage(kind, text);
}

absl::StatusOr<std::vector<JobEvent>> RunFolder::EventsAfter(int64_t sequence) const {
  const absl::MutexLock lock(mutex_);
  return database_->EventsAfter(sequence);
}

absl::StatusOr<int64_t> RunFolder::LastSequence() const {
  const absl::MutexLock lock(mutex_);
  return database_->LastSequence();
}

absl::StatusOr<std::map<std::string, absl::Cord>> RunFolder::Files() const {
  const absl::MutexLock lock(mutex_);
  std::map<std::string, absl::Cord> files;
  TRIB_ASSIGN_OR_RETURN(files[run_files::kLines], database_->Lines());
  if (checkpoint_ && !checkpoint_->coverage.sites.empty())
    files[run_files::kSites] = SitesFile(checkpoint_->coverage);
  if (!checkpoint_ || checkpoint_->state_sha256.empty()) return files;
  TRIB_ASSIGN_OR_RETURN(files[run_files::kState], State());
  if (checkpoint_->best) {
    TRIB_ASSIGN_OR_RETURN(files[run_files::kBest], ReadCord(path_ / run_files::kBest));
    if (Sha256(files[run_files::kBest]) != checkpoint_->best_sha256)
      return run_files::ChecksumMismatch(path_ / run_files::kBest);
  }
  TRIB_ASSIGN_OR_RETURN(std::vector<StoredClient> clients, database_->ReadClients());
  TRIB_ASSIGN_OR_RETURN(absl::Cord joined, JoinClients(std::move(clients)));
  if (!joined.empty()) files[run_files::kClients] = std::move(joined);
  return files;
}

absl::Status RunFolder::WriteClientsFile() const {
  TRIB_ASSIGN_OR_RETURN(std::vector<StoredClient> clients, ReadClients());
  TRIB_ASSIGN_OR_RETURN(const absl::Cord joined, JoinClients(std::move(clients)));
  return joined.empty() ? absl::OkStatus() : ReplaceFile(path_ / run_files::kClients, joined);
}

}  // namespace tributary

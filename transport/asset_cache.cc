#include "transport/asset_cache.h"

#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <regex>
#include <system_error>
#include <vector>

#include "base/byte_count.h"
#include "base/error.h"
#include "base/files.h"
#include "base/folders.h"
#include "base/options.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "spdlog/spdlog.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

constexpr size_t kOwnerDigits = 16;

absl::Status CannotWrite(const fs::path& path) {
  return Failed("cannot write ", path.string(), ": ", std::generic_category().message(errno));
}

// The time of a file's last use is its access time, since a changed modification time would look
// like a write to those who have it mapped. Returns false if there is no such file.
bool NoteUse(const fs::path& file) {
  const std::array<timespec, 2> times = {{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
  return utimensat(AT_FDCWD, file.c_str(), times.data(), 0) == 0 || FileExists(file);
}

struct Entry {
  std::pair<int64_t, int64_t> used;
  fs::path file;
  int64_t bytes;
};

// A part counts with the size that it will have. Files with other names are not the cache's.
std::vector<Entry> EntriesOf(const fs::path& folder) {
  static const auto& name =
      *new std::regex(R"(([0-9a-f]{16}-)?[0-9a-f]{64}(\.([0-9]{1,15})\.part)?)");
  std::vector<Entry> entries;
  std::error_code ignored;
  for (const fs::directory_entry& found : fs::directory_iterator(folder, ignored)) {
    const std::string text = found.path().filename();
    struct stat status{};
    std::smatch parts;
    if (!std::regex_match(text, parts, name) || stat(found.path().c_str(), &status) != 0) continue;
    entries.push_back({{status.st_atim.tv_sec, status.st_atim.tv_nsec},
                       found.path(),
                       parts[3].matched ? std::stoll(parts[3]) : status.st_size});
  }
  return entries;
}

}  // namespace

AssetCache::Intake::Intake(Descriptor file, fs::path part, fs::path whole, int64_t bytes)
    : file_(std::move(file)),
      part_(std::move(part)),
      whole_(std::move(whole)),
      bytes_(bytes),
      received_(std::min<int64_t>(lseek(file_.number(), 0, SEEK_END), bytes)) {}

absl::Status AssetCache::Intake::Append(const absl::Cord& bytes) {
  if (std::cmp_greater(bytes.size(), bytes_ - received_))
    return Refused("an asset is longer than its size");
  if (!file_.Write(bytes)) return CannotWrite(part_);
  received_ += static_cast<int64_t>(bytes.size());
  return FinishIfComplete();
}

absl::Status AssetCache::Intake::FinishIfComplete() const {
  if (!is_complete()) return absl::OkStatus();
  if (!file_.Sync()) return CannotWrite(part_);
  // Those who map the file can then take their shared locks at once.
  flock(file_.number(), LOCK_SH);
  TRIB_RETURN_IF_ERROR(RenameFile(part_, whole_));
  return SyncFolder(whole_.parent_path());
}

AssetCache::AssetCache(fs::path folder, int64_t limit, const std::optional<std::string>& owner)
    : folder_(std::move(folder)),
      limit_(limit),
      prefix_(owner ? Sha256(absl::Cord(*owner)).substr(0, kOwnerDigits) + "-" : "") {}

absl::Status AssetCache::CheckFits(int64_t bytes, std::string_view holder) const {
  if (bytes <= limit_) return absl::OkStatus();
  return Refused("the program's assets have ", FormatBytes(bytes), ", and the ",
                 Option("asset_cache"), " of ", holder, " is ", FormatBytes(limit_));
}

fs::path AssetCache::PartOf(const std::string& sha256, int64_t bytes) const {
  return absl::StrCat(FileOf(sha256).string(), ".", bytes, ".part");
}

int64_t AssetCache::Received(const std::string& sha256, int64_t bytes) const {
  if (NoteUse(FileOf(sha256))) return bytes;
  std::error_code missing;
  const auto size = static_cast<int64_t>(fs::file_size(PartOf(sha256, bytes), missing));
  // A part that has all its bytes still needs an Intake to finish it.
  return missing ? 0 : std::min(size, bytes - 1);
}

bool AssetCache::Supply(Asset& asset) const {
  const fs::path file = FileOf(asset.sha256());
  if (!NoteUse(file)) return false;
  asset.SetFile(file);
  if (asset.Load().ok()) return true;
  RemoveFile(file);
  return false;
}

absl::StatusOr<std::optional<AssetCache::Intake>> AssetCache::Receive(const std::string& sha256,
                                                                      int64_t bytes) const {
  TRIB_RETURN_IF_ERROR(MakeFolder(folder_));
  const Descriptor turn(folder_, O_RDONLY | O_DIRECTORY);
  flock(turn.number(), LOCK_EX);
  const fs::path part = PartOf(sha256, bytes);
  Descriptor file(part, O_RDWR | O_CREAT);
  if (!file.is_open()) return CannotWrite(part);
  if (flock(file.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return std::nullopt;
  const bool is_here = FileExists(FileOf(sha256));
  if (absl::Status room = is_here ? absl::OkStatus() : MakeRoom(); is_here || !room.ok()) {
    RemoveFile(part);
    TRIB_RETURN_IF_ERROR(room);
    return std::nullopt;
  }
  Intake intake(std::move(file), part, FileOf(sha256), bytes);
  TRIB_RETURN_IF_ERROR(intake.FinishIfComplete());
  return intake;
}

// A file is locked while it is mapped or being received.
absl::Status AssetCache::MakeRoom() const {
  std::vector<Entry> entries = EntriesOf(folder_);
  std::ranges::sort(entries, {}, &Entry::used);
  int64_t total = 0;
  for (const Entry& entry : entries) total += entry.bytes;
  // The first pass only tries, so that nothing is dropped in vain.
  for (const bool drops : {false, true}) {
    int64_t rest = total;
    for (const Entry& entry : entries) {
      if (rest <= limit_) break;
      const Descriptor file(entry.file, O_RDONLY);
      if (flock(file.number(), LOCK_EX | LOCK_NB) != 0) continue;
      rest -= entry.bytes;
      if (!drops) continue;
      RemoveFile(entry.file);
      spdlog::info("dropped the asset {} to make room", entry.file.string());
    }
    if (rest > limit_) break;
    if (drops) return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(
      absl::StrCat("the assets of running jobs leave no room within ", Option("asset_cache"),
                   ", which is ", FormatBytes(limit_)));
}

}  // namespace tributary

#include "runtime/run_folder.h"

#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "base/files.h"

namespace tributary {

absl::StatusOr<RunFolder> RunFolder::Open(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (!error && access(path.c_str(), W_OK | X_OK) != 0)
    error.assign(errno, std::generic_category());
  if (error)
    return Refused("--out: cannot write to the folder ", path.string(), ": ", error.message());
  return RunFolder(path);
}

absl::Status RunFolder::AddLine(const std::string& line) {
  const std::filesystem::path file = path_ / "metrics.jsonl";
  if (!lines_.is_open()) lines_.open(file);
  if (lines_ << line << '\n' << std::flush) return absl::OkStatus();
  return Failed("cannot write ", file.string(), ": ", std::generic_category().message(errno));
}

absl::Status RunFolder::SaveState(const absl::Cord& file) const {
  return ReplaceFile(path_ / "state.safetensors", file);
}

}  // namespace tributary

#include "launch/output_file.h"

#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "runtime/store/run_files.h"

namespace tributary {

namespace fs = std::filesystem;

absl::Status CheckNotOfRun(const fs::path& path) {
  if (!run_files::BelongsToRun(path)) return absl::OkStatus();
  return Refused(Option("output", path.string()),
                 " is a file of the run in that folder; name another");
}

absl::Status CheckOutputFile(const fs::path& path, const OutputKind& kind, const fs::path& input) {
  std::error_code ignored;
  if (fs::equivalent(path, input, ignored))
    return Refused(Option("output", path.string()),
                   " would replace this command's input; name another file");
  if (fs::is_regular_file(path, ignored) && !fs::is_empty(path, ignored) && !kind.matches(path)) {
    return Refused(Option("output", path.string()), " would replace a file that is not ", kind.name,
                   "; name another, or remove it");
  }
  return absl::OkStatus();
}

absl::Status WriteOutputFile(const fs::path& path, std::string content, const OutputKind& kind,
                             const fs::path& input) {
  TRIB_RETURN_IF_ERROR(CheckOutputFile(path, kind, input));
  const absl::Status written = ReplaceFile(path, absl::Cord(std::move(content)));
  return written.ok() ? written : Refused(written.message());
}

}  // namespace tributary

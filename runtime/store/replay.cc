#include "runtime/store/replay.h"

#include <string>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/options.h"
#include "runtime/job/result_line.h"
#include "runtime/store/run_files.h"

namespace tributary {

absl::Status ReadReplay(const std::filesystem::path& folder, bool has_rounds, JobSpec& spec) {
  const std::filesystem::path file = folder / run_files::kLines;
  const absl::StatusOr<std::string> lines = ReadFile(file);
  if (!lines.ok()) return Annotate(lines.status(), Option("replay"));
  absl::StatusOr<Replay> replay = ReplayFromLines(*lines);
  if (!replay.ok()) return Annotate(replay.status(), Option("replay") + ": " + file.string());
  if (!spec.options.buffer) spec.options.buffer = std::ssize(replay->buffers[0]);
  if (!has_rounds) spec.options.rounds = std::ssize(replay->buffers);
  spec.replay = *std::move(replay);
  return absl::OkStatus();
}

}  // namespace tributary

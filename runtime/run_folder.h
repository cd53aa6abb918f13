#ifndef TRIBUTARY_RUNTIME_RUN_FOLDER_H_
#define TRIBUTARY_RUNTIME_RUN_FOLDER_H_

#include <filesystem>
#include <fstream>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"

namespace tributary {

// The folder that `--out` names. It is left as it was until the run has something to put there.
class RunFolder {
 public:
  // Makes the folder if need be. Refuses one that cannot be written to.
  static absl::StatusOr<RunFolder> Open(const std::filesystem::path& path);

  // To metrics.jsonl, which the first line of a run starts anew.
  absl::Status AddLine(const std::string& line);
  // As state.safetensors.
  absl::Status SaveState(const absl::Cord& file) const;

 private:
  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
  std::ofstream lines_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_RUN_FOLDER_H_

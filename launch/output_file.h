#ifndef TRIBUTARY_LAUNCH_OUTPUT_FILE_H_
#define TRIBUTARY_LAUNCH_OUTPUT_FILE_H_

#include <filesystem>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

// A file that the user has named for an output. Every failure here is a refusal.
namespace tributary {

// Refuses a file that is, or would be, one of a run's.
absl::Status CheckNotOfRun(const std::filesystem::path& path);

struct OutputKind {
  const char* name;  // As in "a report".
  // Whether the file at a path is of this kind.
  absl::FunctionRef<bool(const std::filesystem::path&)> matches;
};

// An output replaces only an empty file or an earlier output of the same kind, and never `input`.
absl::Status CheckOutputFile(const std::filesystem::path& path, const OutputKind& kind,
                             const std::filesystem::path& input = {});
absl::Status WriteOutputFile(const std::filesystem::path& path, std::string content,
                             const OutputKind& kind, const std::filesystem::path& input = {});

}  // namespace tributary

#endif  // TRIBUTARY_LAUNCH_OUTPUT_FILE_H_

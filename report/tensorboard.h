#ifndef TRIBUTARY_REPORT_TENSORBOARD_H_
#define TRIBUTARY_REPORT_TENSORBOARD_H_

#include <filesystem>
#include <string>

#include "absl/status/status.h"

// The file of events in a run's folder, from which TensorBoard draws each metric that is a number.
namespace tributary::report {

// Writes the file anew from the folder's lines, so that it has no round twice and lacks none.
absl::Status WriteEvents(const std::filesystem::path& folder);

// Adds one round. It does not wait for the disk, since WriteEvents makes good what a crash loses.
absl::Status AppendEvents(const std::filesystem::path& folder, const std::string& line);

}  // namespace tributary::report

#endif  // TRIBUTARY_REPORT_TENSORBOARD_H_

#ifndef TRIBUTARY_SITE_AUDIT_LOG_H_
#define TRIBUTARY_SITE_AUDIT_LOG_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/json_object.h"
#include "site/approvals.h"
#include "site/released_values.h"

// Writes and reads the lines of a site's audit log, which docs/formats.md describes.
namespace tributary {

// Returns the members that every line starts with.
JsonObject AuditLine(std::string_view event, const JobOffer& offer);
// The line is on the disk when this returns. `folder` is the site's.
absl::Status AppendToAuditLog(const std::filesystem::path& folder, const JsonObject& line);

// Adds `values` to the line of a release.
void AddValues(const std::vector<ReleasedValue>& values, JsonObject& line);

// A line that records something that has left the site.
struct AuditedRelease {
  std::string line;
  std::string time;
  std::string entry_point;
  int64_t round = 0;
  int64_t stage = 0;
  int64_t bytes = 0;
  // The party that a secret was revealed to. It is empty for a result that went to the server.
  std::string to;
  // Release 1.0 did not record the values.
  std::optional<std::vector<ReleasedValue>> values;
};

// Returns nothing for a line of another event, or one that is damaged.
std::optional<AuditedRelease> ParseRelease(const std::string& line);

// Visits the releases of `job` in order, and warns of lines that are damaged. Refuses a job that
// the log does not mention.
absl::Status ReadReleases(const std::filesystem::path& folder, const std::string& job,
                          absl::FunctionRef<absl::Status(const AuditedRelease&)> visit);

}  // namespace tributary

#endif  // TRIBUTARY_SITE_AUDIT_LOG_H_

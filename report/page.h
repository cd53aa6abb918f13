#ifndef TRIBUTARY_REPORT_PAGE_H_
#define TRIBUTARY_REPORT_PAGE_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tributary {

// One HTML file, with no script and no link, that shows the runs in these folders side by side.
absl::StatusOr<std::string> RenderReport(const std::vector<std::filesystem::path>& folders);

// Whether the file is such a page.
bool IsReport(const std::filesystem::path& file);

}  // namespace tributary

#endif  // TRIBUTARY_REPORT_PAGE_H_

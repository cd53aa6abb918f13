#ifndef TRIBUTARY_REPORT_PAGE_H_
#define TRIBUTARY_REPORT_PAGE_H_

#include <filesystem>
#include <string>
#include <vector>

#include "report/chart.h"

namespace tributary::report {

// One HTML file, with no script and no link, that shows the runs side by side.
std::string RenderPage(const std::vector<Record>& records, Across across = Across::kRounds);

// Whether the file is such a page.
bool IsPage(const std::filesystem::path& file);

}  // namespace tributary::report

#endif  // TRIBUTARY_REPORT_PAGE_H_

#ifndef TRIBUTARY_REPORT_STATISTICS_H_
#define TRIBUTARY_REPORT_STATISTICS_H_

#include <optional>

#include "report/json_values.h"

namespace tributary::report {

// Returns the tables and the figure of a result of tb.analytics, which is known by its keys. It
// throws a Json::exception if the values under those keys have other shapes.
std::optional<Exhibit> ExhibitOfStatistic(const Json& result);

bool IsForest(const Json& result);

}  // namespace tributary::report

#endif  // TRIBUTARY_REPORT_STATISTICS_H_

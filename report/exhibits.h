#ifndef TRIBUTARY_REPORT_EXHIBITS_H_
#define TRIBUTARY_REPORT_EXHIBITS_H_

#include <string>

#include "report/json_values.h"
#include "report/record.h"

namespace tributary::report {

// Moves into `record` each part of `value` that is a result of tb.analytics, and each group of
// lists of one length. Rows of a `by_client` get the names in `clients`, if they are as many.
void ExtractExhibits(Json& value, const std::string& path, const Json& clients, Record& record);

}  // namespace tributary::report

#endif  // TRIBUTARY_REPORT_EXHIBITS_H_

#ifndef TRIBUTARY_REPORT_TABLE_ONE_H_
#define TRIBUTARY_REPORT_TABLE_ONE_H_

#include "report/json_values.h"

namespace tributary::report {

// Lays out a result of tb.analytics.table_one. Its table has a row for each statistic of each
// variable, and its summary is the table that a paper prints. It throws as ExhibitOfStatistic does.
Exhibit TableOne(const Json& result);

}  // namespace tributary::report

#endif  // TRIBUTARY_REPORT_TABLE_ONE_H_

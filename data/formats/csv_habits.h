#ifndef TRIBUTARY_DATA_FORMATS_CSV_HABITS_H_
#define TRIBUTARY_DATA_FORMATS_CSV_HABITS_H_

#include <vector>

#include "data/formats/csv_layout.h"
#include "data/table/cell_parser.h"

// Infers the conventions of the program that wrote a text table. Each function reads the table
// again, so call it only for a cell that could be read in two ways.
namespace tributary {

// Tells for each column whether its texts are in quotes, as R writes them. In such a column, an NA
// without quotes is a missing value.
std::vector<bool> FindQuotedColumns(const TableText& table);

// Finds the decimal marks that the numbers use in all columns, whether they are read or not.
DecimalMarks FindDecimalMarks(const TableText& table);

DayOrder FindDayOrder(const TableText& table, size_t column);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_CSV_HABITS_H_

#ifndef TRIBUTARY_DATA_FORMATS_CSV_HABITS_H_
#define TRIBUTARY_DATA_FORMATS_CSV_HABITS_H_

#include <vector>

#include "data/formats/csv_layout.h"
#include "data/table/cell_parser.h"

// What a whole text table shows of the program that wrote it. Each of these reads the table again,
// so they are asked only about a cell that could be read in two ways.
namespace tributary {

// Whether each column has its texts in quotes, as R writes them. A bare NA is then no text.
std::vector<bool> FindQuotedColumns(const TableText& table);

// What the numbers of all columns, read or not, show of the decimal mark.
DecimalMarks FindDecimalMarks(const TableText& table);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_CSV_HABITS_H_

#ifndef TRIBUTARY_DATA_FORMATS_ARROW_CELLS_H_
#define TRIBUTARY_DATA_FORMATS_ARROW_CELLS_H_

#include <cstdint>

#include "data/table/cell_writer.h"

namespace arrow {
class Array;
}  // namespace arrow

namespace tributary {

// Gives `writer` the elements of `array` from `begin` up to `end`, as the values of one cell.
void WriteCells(const arrow::Array& array, int64_t begin, int64_t end, CellWriter& writer);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_ARROW_CELLS_H_

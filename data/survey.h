#ifndef TRIBUTARY_DATA_SURVEY_H_
#define TRIBUTARY_DATA_SURVEY_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "data/table/table.h"

namespace tributary {

// What a dataset holds, found without a program.
struct Survey {
  struct Column {
    std::string name;
    std::string holds;  // "integers", "lists of numbers"
    // Of the rows that are read. A file without the column lacks it in every row.
    int64_t missing = 0;
  };
  struct Client {
    std::string name;
    int64_t rows;
  };

  int64_t rows_read = 0;
  // Under drop_missing, for a program that reads the entries of `fields`, or else every column.
  int64_t rows_dropped = 0;
  std::vector<Column> columns;
  std::vector<Client> clients;
};

struct ColumnTally {
  std::string name;
  Tally tally;
};

// Reads every column, or for a dataset of array files every field. Returns how many rows it read,
// and adds the columns to `columns`.
absl::StatusOr<int64_t> TallyColumns(Description description, std::vector<ColumnTally>& columns);

absl::StatusOr<Survey> SurveyDataset(const Description& description);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_SURVEY_H_

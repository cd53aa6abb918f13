#ifndef TRIBUTARY_DATA_SURVEY_H_
#define TRIBUTARY_DATA_SURVEY_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "data/table/table.h"

namespace tributary {

// What a dataset holds, found without a program.
struct Survey {
  // The values of a column, in one file or in all.
  struct Values {
    std::string file;
    // Of the rows that are read. A file without the column lacks it in every row.
    int64_t missing = 0;
    // Both are empty unless the column holds numbers or times.
    std::string least;
    std::string greatest;
    // Each distinct value with its count, if there are few.
    std::vector<std::pair<std::string, int64_t>> levels;
  };
  struct Column {
    std::string name;
    std::string holds;  // "integers", "lists of numbers"
    Values all;
    std::vector<Values> by_file;  // It is empty if there is only one file.
    // Groups of levels that differ only in case or in spaces.
    std::vector<std::vector<std::string>> alike;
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
  std::map<std::string, Tally> by_file;
};

// Reads every column, or for a dataset of array files every field. Returns how many rows it read,
// from each file, and adds the columns to `columns`. They have their `by_file` if it
// `lists_values`.
absl::StatusOr<std::map<std::string, int64_t>> TallyColumns(Description description,
                                                            std::vector<ColumnTally>& columns,
                                                            bool lists_values = false);

absl::StatusOr<Survey> SurveyDataset(const Description& description);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_SURVEY_H_

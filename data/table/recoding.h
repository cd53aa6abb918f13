#ifndef TRIBUTARY_DATA_TABLE_RECODING_H_
#define TRIBUTARY_DATA_TABLE_RECODING_H_

#include <map>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "data/table/cell_parser.h"

namespace tributary {

// Looks up the cells of one column in its `recode` table. A cell that is not there gives null.
class Recoding {
 public:
  explicit Recoding(const std::map<std::string, std::string>& table);

  // A number matches in any spelling. In a text field, where 250.1 and 250.10 are two codes, that
  // holds only for whole numbers.
  const std::string* OfText(std::string_view text, const CellParser& parser,
                            bool is_text = true) const;
  const std::string* OfNumber(double value) const;
  const std::string* OfTruth(bool value) const;

 private:
  absl::flat_hash_map<std::string, std::string> texts_;
  std::map<double, std::string> numbers_;
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_TABLE_RECODING_H_

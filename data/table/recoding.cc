#include "data/table/recoding.h"

#include <array>
#include <cmath>

#include "absl/strings/numbers.h"
#include "base/unicode.h"
#include "data/formats/csv_records.h"

namespace tributary {

Recoding::Recoding(const std::map<std::string, std::string>& table) {
  for (const auto& [from, to] : table) {
    texts_[Composed(Trim(from))] = to;
    if (double number = 0; absl::SimpleAtod(from, &number) && !std::isnan(number))
      numbers_[number] = to;
  }
}

const std::string* Recoding::OfText(std::string_view text, const CellParser& parser,
                                    bool is_text) const {
  const auto found = texts_.find(Composed(Trim(text)));
  if (found != texts_.end()) return &found->second;
  if (numbers_.empty() || MightBeGrouped(Trim(text))) return nullptr;
  const std::optional<double> number = parser.ToDouble(Trim(text));
  if (!number) return nullptr;
  const bool is_whole_key = *number == std::trunc(*number) && texts_.contains(LabelText(*number));
  return !is_text || is_whole_key ? OfNumber(*number) : nullptr;
}

const std::string* Recoding::OfNumber(double value) const {
  const auto found = std::isnan(value) ? numbers_.end() : numbers_.find(value);
  return found == numbers_.end() ? nullptr : &found->second;
}

const std::string* Recoding::OfTruth(bool value) const {
  for (const char* const key :
       value ? std::array{"true", "True", "TRUE"} : std::array{"false", "False", "FALSE"}) {
    if (const auto found = texts_.find(key); found != texts_.end()) return &found->second;
  }
  return OfNumber(value ? 1 : 0);
}

}  // namespace tributary

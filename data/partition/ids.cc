#include "data/partition/ids.h"

#include <algorithm>
#include <charconv>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/sha256.h"
#include "base/spelling.h"
#include "data/partition/partition.h"

namespace tributary {

absl::Status CheckIds(const Keys& ids, const Keys& units) {
  if (const auto missing = ids.codes.find(""); missing != ids.codes.end()) {
    return Refused("the id in 'by' is missing in ",
                   Count(std::ranges::count(ids.rows, missing->second), "row"),
                   "; drop_missing leaves such rows out");
  }
  // GroupByUnit has the better message for a unit that is missing.
  if (units.codes.contains("")) return absl::OkStatus();
  std::vector<int64_t> id_of_unit(units.codes.size(), -1);
  for (size_t row = 0; row < units.rows.size(); ++row) {
    const int64_t before = std::exchange(id_of_unit[units.rows[row]], ids.rows[row]);
    if (before < 0 || before == ids.rows[row]) continue;
    return Refused("rows of one 'unit' have different ids in 'by', which would separate them; ",
                   "set 'by' to the unit's column");
  }
  return absl::OkStatus();
}

std::vector<uint64_t> HashIds(const Keys& ids, std::string_view purpose, uint64_t seed) {
  constexpr int kDigits = 16;
  std::vector<uint64_t> of_code(ids.codes.size());
  for (const auto& [id, code] : ids.codes) {
    const std::string digest = Sha256(absl::Cord(absl::StrCat(purpose, ":", seed, ":", id)));
    std::from_chars(digest.data(), digest.data() + kDigits, of_code[code], 16);
  }
  std::vector<uint64_t> hashes;
  hashes.reserve(ids.rows.size());
  for (const int64_t code : ids.rows) hashes.push_back(of_code[code]);
  return hashes;
}

}  // namespace tributary

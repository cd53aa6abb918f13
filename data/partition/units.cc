#include "data/partition/units.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/spelling.h"
#include "data/partition/partition.h"

namespace tributary {

absl::StatusOr<std::vector<Units>> GroupByUnit(const Keys& keys, const Division& division) {
  if (const auto missing = keys.codes.find(""); missing != keys.codes.end()) {
    return Refused("the 'unit' is missing in ",
                   Count(std::ranges::count(keys.rows, missing->second), "row"),
                   "; drop_missing leaves such rows out");
  }
  std::vector<int64_t> owners(keys.codes.size(), -1);
  std::vector<Units> all(division.clients.size());
  for (int64_t client = 0; client < std::ssize(all); ++client) {
    const int64_t first = division.offsets[client];
    const auto unit_of = [&](int64_t row) { return keys.rows[division.rows[first + row]]; };
    auto& [offsets, rows] = all[client];
    rows.resize(division.offsets[client + 1] - first);
    std::iota(rows.begin(), rows.end(), 0);
    std::ranges::stable_sort(rows, {}, unit_of);
    for (int64_t end = 1; end <= std::ssize(rows); ++end) {
      const int64_t unit = unit_of(rows[end - 1]);
      if (end < std::ssize(rows) && unit_of(rows[end]) == unit) continue;
      offsets.push_back(end);
      if (owners[unit] >= 0) {
        return Refused("clients '", division.clients[owners[unit]], "' and '",
                       division.clients[client], "' have rows of the same 'unit', which would ",
                       "then be less protected than is reported; a unit belongs to one client");
      }
      owners[unit] = client;
    }
  }
  return all;
}

}  // namespace tributary

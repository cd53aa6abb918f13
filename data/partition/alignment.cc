#include "data/partition/alignment.h"

#include <algorithm>

#include "base/error.h"
#include "base/name_order.h"
#include "base/sha256.h"
#include "base/spelling.h"

namespace tributary {

absl::Status SortByKey(const std::vector<std::string>& keys, Division& division) {
  if (const int64_t missing = std::ranges::count(keys, ""); missing > 0)
    return Refused("the 'key' is missing in ", Count(missing, "row"));
  const auto key_of = [&keys](int64_t row) -> const std::string& { return keys[row]; };
  for (size_t client = 0; client < division.clients.size(); ++client) {
    const std::span rows(division.rows.begin() + division.offsets[client],
                         division.rows.begin() + division.offsets[client + 1]);
    std::ranges::stable_sort(rows, NameLess, key_of);
    const auto twice = std::ranges::adjacent_find(rows, {}, key_of);
    if (twice == rows.end()) continue;
    return Refused("rows ", twice[0] + 1, " and ", twice[1] + 1,
                   ", counted without headers and dropped rows, have the same 'key'");
  }
  return absl::OkStatus();
}

std::vector<std::string> DigestKeys(const std::vector<std::string>& keys,
                                    const Division& division) {
  std::vector<std::string> digests;
  for (size_t client = 0; client < division.clients.size(); ++client) {
    std::string text;
    for (int64_t i = division.offsets[client]; i < division.offsets[client + 1]; ++i)
      absl::StrAppend(&text, keys[division.rows[i]].size(), ":", keys[division.rows[i]]);
    digests.push_back(Sha256(absl::Cord(std::move(text))));
  }
  return digests;
}

}  // namespace tributary

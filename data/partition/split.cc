#include "data/partition/split.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/random.h"
#include "data/partition/ids.h"

namespace tributary {

Division KeepPart(Division division, const Split& split, bool alike) {
  const uint64_t key = FoldKey(split.seed, "split");
  int64_t kept = 0;
  int64_t begin = 0;
  for (size_t client = 0; client < division.clients.size(); ++client) {
    const uint64_t own = alike ? key : FoldKey(key, division.clients[client]);
    RandomStream random(own);
    const int64_t end = division.offsets[client + 1];
    const auto share = [&](double fraction) -> int64_t {
      return std::llround(fraction * static_cast<double>(end - begin));
    };
    int64_t test = share(split.test_fraction);
    int64_t validation = share(split.validation_fraction);
    // The validation rows have a stream of their own, so that the test rows do not depend on them.
    RandomStream second(FoldKey(own, "validation"));
    for (int64_t i = begin; i < end; ++i) {
      Split::Part part = Split::Part::kTrain;
      if (random.Below(end - i) < test) {
        part = Split::Part::kTest;
        --test;
      } else if (second.Below(end - i - test) < validation) {
        part = Split::Part::kValidation;
        --validation;
      }
      if (part == split.part) division.rows[kept++] = division.rows[i];
    }
    division.offsets[client + 1] = kept;
    begin = end;
  }
  division.rows.resize(kept);
  return division;
}

Division KeepPartOfUnits(const Division& division, const Split& split, bool alike) {
  std::vector<int64_t> counts;
  counts.reserve(division.units.size());
  for (const Units& units : division.units) counts.push_back(units.size());
  const Division all = DivideInOrder(division.clients, counts);
  const Division chosen = KeepPart(all, split, alike);
  Division kept{.clients = division.clients, .offsets = {0}};
  for (size_t client = 0; client < kept.clients.size(); ++client) {
    std::vector<int64_t> rows;
    for (int64_t i = chosen.offsets[client]; i < chosen.offsets[client + 1]; ++i) {
      const auto own = division.units[client].RowsOf(chosen.rows[i] - all.offsets[client]);
      rows.insert(rows.end(), own.begin(), own.end());
    }
    std::ranges::sort(rows);
    for (const int64_t row : rows)
      kept.rows.push_back(division.rows[division.offsets[client] + row]);
    kept.offsets.push_back(std::ssize(kept.rows));
  }
  return kept;
}

Division KeepPartOfIds(Division division, const Split& split, const Keys& ids) {
  const std::vector<uint64_t> hashes = HashIds(ids, "split", split.seed);
  const auto part_of = [&](int64_t row) {
    const double draw = static_cast<double>(hashes[row] >> 11) * 0x1p-53;
    if (draw < split.test_fraction) return Split::Part::kTest;
    return draw < split.test_fraction + split.validation_fraction ? Split::Part::kValidation
                                                                  : Split::Part::kTrain;
  };
  int64_t kept = 0;
  int64_t next = 0;
  for (int64_t& end : division.offsets) {
    for (; next < end; ++next) {
      if (part_of(division.rows[next]) == split.part) division.rows[kept++] = division.rows[next];
    }
    end = kept;
  }
  division.rows.resize(kept);
  return division;
}

}  // namespace tributary

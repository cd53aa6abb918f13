#include "runtime/schedule/cohort.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/random.h"

namespace tributary {

std::vector<ClientRange> SliceCohort(int64_t clients, int subrounds) {
  std::vector<ClientRange> slices;
  int64_t begin = 0;
  do {
    const int64_t left = subrounds - std::ssize(slices);
    slices.push_back({begin, begin + (clients - begin + left - 1) / left});
    begin = slices.back().end;
  } while (begin < clients);
  return slices;
}

std::vector<ClientRange> CutAtSites(std::span<const ClientRange> slices,
                                    absl::FunctionRef<int64_t(int64_t client)> site_of) {
  std::vector<ClientRange> cut;
  for (const ClientRange& slice : slices) {
    cut.push_back(slice);
    for (int64_t client = slice.begin + 1; client < slice.end; ++client) {
      if (site_of(client) == site_of(client - 1)) continue;
      cut.back().end = client;
      cut.push_back({client, slice.end});
    }
  }
  return cut;
}

// Floyd's algorithm, whose cost follows the cohort and not the population.
std::vector<int64_t> SampleCohort(int64_t population, int64_t size, uint64_t seed, int64_t round) {
  RandomStream stream(FoldKey(FoldKey(seed, "cohort"), round));
  absl::flat_hash_set<int64_t> chosen;
  for (int64_t last = population - size; last < population; ++last) {
    if (!chosen.insert(static_cast<int64_t>(stream.Below(last + 1))).second) chosen.insert(last);
  }
  std::vector<int64_t> cohort(chosen.begin(), chosen.end());
  std::ranges::sort(cohort);
  return cohort;
}

}  // namespace tributary

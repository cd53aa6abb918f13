#ifndef TRIBUTARY_RUNTIME_SCHEDULE_COHORT_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_COHORT_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"

namespace tributary {

struct ClientRange {
  int64_t begin;
  int64_t end;

  bool operator==(const ClientRange&) const = default;
};

// Splits `clients` into at most `subrounds` contiguous slices, larger ones first.
// No slice is empty, except the single one for zero clients.
std::vector<ClientRange> SliceCohort(int64_t clients, int subrounds);

// Cuts `slices` again wherever neighbouring clients are at different sites.
std::vector<ClientRange> CutAtSites(std::span<const ClientRange> slices,
                                    absl::FunctionRef<int64_t(int64_t client)> site_of);

// Divides neighbouring slices, which have these numbers of `clients`, among workers in proportion
// to their `threads`. Returns how many slices each worker gets, in order. `first` is the index of
// the first slice. Where that costs little balance, a share ends at a round index, since the worker
// can then merge more of it.
std::vector<int> DivideSlices(int first, std::span<const int64_t> clients,
                              std::span<const int> threads);

// `size` distinct clients below `population`, in order, each set as likely as any other. It depends
// on the arguments alone. Requires size <= population.
std::vector<int64_t> SampleCohort(int64_t population, int64_t size, uint64_t seed, int64_t round);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_COHORT_H_

#ifndef TRIBUTARY_DATA_PARTITION_OWNERS_H_
#define TRIBUTARY_DATA_PARTITION_OWNERS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "base/random.h"
#include "data/partition/partition.h"

// The random partitions. Each returns the client of every row. `classes` has a group of shuffled
// rows for each class. Users' clients depend on the draws, so they must never change.
namespace tributary {

using Indices = std::vector<int64_t>;

Indices IidOwners(const Indices& shuffled, int64_t clients);
Indices DirichletOwners(const Division& classes, const Partition& partition, RandomStream& random);
Indices ShardOwners(const Indices& sorted, const Partition& partition, RandomStream& random);

// These two are the rules of NIID-Bench (Li et al., 2022). With one class, the first is its skew of
// quantity.
absl::StatusOr<Indices> CappedOwners(const Division& classes, const Partition& partition,
                                     RandomStream& random);
absl::StatusOr<Indices> LabelOwners(const Division& classes, const Partition& partition,
                                    RandomStream& random);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_PARTITION_OWNERS_H_

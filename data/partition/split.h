#ifndef TRIBUTARY_DATA_PARTITION_SPLIT_H_
#define TRIBUTARY_DATA_PARTITION_SPLIT_H_

#include <cstdint>

#include "data/partition/partition.h"

namespace tributary {

// Says which part of each client's rows a dataset keeps.
struct Split {
  enum class Part { kTrain, kValidation, kTest };

  Part part = Part::kTrain;
  double test_fraction = 0;
  double validation_fraction = 0;
  uint64_t seed = 0;
};

// Keeps one part of each client's rows, in their order. The choice depends only on the seed, the
// fractions, and the client's name and number of rows. If `alike` is set, the name is left out, so
// that clients with aligned rows keep the same ones.
Division KeepPart(Division division, const Split& split, bool alike = false);
// Works like KeepPart on the units of `division`, so that a unit keeps all of its rows or none.
Division KeepPartOfUnits(const Division& division, const Split& split, bool alike);
// Keeps the rows whose id belongs to the part. The choice depends only on the seed, the fractions
// and that id.
Division KeepPartOfIds(Division division, const Split& split, const Keys& ids);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_PARTITION_SPLIT_H_

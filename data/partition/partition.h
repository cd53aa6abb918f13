#ifndef TRIBUTARY_DATA_PARTITION_PARTITION_H_
#define TRIBUTARY_DATA_PARTITION_PARTITION_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "data/partition/units.h"

namespace tributary {

// A rule that gives every row to one client.
struct Partition {
  enum class Kind { kFiles, kColumn, kIid, kDirichlet, kShards };

  Kind kind = Kind::kFiles;
  int64_t clients = 0;
  double alpha = 0;
  int64_t shards_per_client = 0;
  // The column or field that the rule looks at. Empty if there is none.
  std::string by;

  bool operator==(const Partition&) const = default;
};

absl::StatusOr<Partition> ParsePartition(std::string_view text);

// Which of each client's rows a dataset keeps.
struct Split {
  enum class Part { kTrain, kValidation, kTest };

  Part part = Part::kTrain;
  double test_fraction = 0;
  double validation_fraction = 0;
  uint64_t seed = 0;
};

// Client i holds the rows listed from `rows[offsets[i]]` up to `rows[offsets[i + 1]]`.
struct Division {
  std::vector<std::string> clients;  // Sorted by NameLess.
  std::vector<int64_t> offsets;
  std::vector<int64_t> rows;
  // For each client, if its rows are sorted by a key.
  std::vector<std::string> key_digests;
  // For each client, if the dataset has a `unit`.
  std::vector<Units> units;
};

// Client i holds the next `sizes[i]` rows.
Division DivideInOrder(std::vector<std::string> clients, std::span<const int64_t> sizes);

// A text for each row, of which few are distinct.
struct Keys {
  void Add(const std::string& key) {
    rows.push_back(codes.try_emplace(key, codes.size()).first->second);
  }

  absl::flat_hash_map<std::string, int64_t> codes;
  std::vector<int64_t> rows;
};

// Applies any partition but kFiles. `keys` has each row's value of `partition.by`, if that is set.
Division Divide(const Partition& partition, int64_t rows, const Keys& keys, uint64_t seed);

// Keeps one part of each client's rows, in their order. The choice depends only on the seed, the
// fraction, the client's number of rows and, unless all must choose `alike`, its name.
Division KeepPart(Division division, const Split& split, bool alike = false);
// The same for the units of `division`, each of which keeps all of its rows or none.
Division KeepPartOfUnits(const Division& division, const Split& split, bool alike);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_PARTITION_PARTITION_H_

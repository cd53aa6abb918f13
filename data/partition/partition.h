#ifndef TRIBUTARY_DATA_PARTITION_PARTITION_H_
#define TRIBUTARY_DATA_PARTITION_PARTITION_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "data/partition/origins.h"
#include "data/partition/units.h"

namespace tributary {

// A rule that gives every row to one client.
struct Partition {
  enum class Kind { kFiles, kColumn, kIid, kQuantity, kDirichlet, kCapped, kLabels, kShards };

  Kind kind = Kind::kFiles;
  int64_t clients = 0;
  double alpha = 0;
  int64_t per_client = 0;  // Shards, or classes.
  // The column or field that the rule looks at. Empty if there is none.
  std::string by;

  bool operator==(const Partition&) const = default;
};

absl::StatusOr<Partition> ParsePartition(std::string_view text);

// Client i holds the rows listed from `rows[offsets[i]]` up to `rows[offsets[i + 1]]`.
struct Division {
  std::vector<std::string> clients;  // Sorted by NameLess.
  std::vector<int64_t> offsets;
  std::vector<int64_t> rows;
  // If the rows are sorted by a key, this has a digest of each client's keys.
  std::vector<std::string> key_digests;
  // If the dataset has a `unit`, this has each client's units.
  std::vector<Units> units;
  RowOrigins origins;
};

// Gives the first `sizes[0]` rows to the first client, the next `sizes[1]` to the second, and so
// on.
Division DivideInOrder(std::vector<std::string> clients, std::span<const int64_t> sizes);

// Holds a text for each row. Few texts are distinct, so each row stores only the code of its text.
struct Keys {
  void Add(const std::string& key) {
    rows.push_back(codes.try_emplace(key, codes.size()).first->second);
  }

  absl::flat_hash_map<std::string, int64_t> codes;
  std::vector<int64_t> rows;
};

// Applies any partition but kFiles. `keys` has each row's value of `partition.by`, if that is set.
// Refuses rows that the rule cannot divide.
absl::StatusOr<Division> Divide(const Partition& partition, int64_t rows, const Keys& keys,
                                uint64_t seed);
// Applies a partition of kind kIid by each row's id. The hash of an id decides its client, and the
// place of its rows there.
Division DivideByIds(const Partition& partition, const Keys& ids, uint64_t seed);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_PARTITION_PARTITION_H_

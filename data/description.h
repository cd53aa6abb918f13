#ifndef TRIBUTARY_DATA_DESCRIPTION_H_
#define TRIBUTARY_DATA_DESCRIPTION_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "data/partition/partition.h"
#include "data/partition/split.h"

namespace tributary {

// How a text table is written. What is not set is found from the file.
struct Dialect {
  std::vector<std::string> columns;  // Of a file without a header.
  std::vector<std::string> missing;
  std::optional<char> delimiter;
  std::optional<char> decimal;
  std::string encoding;
  std::optional<int64_t> skip_rows;
};

// Where a dataset's rows are, and how they become clients.
struct Description {
  std::string name;
  // The file and line, or the flag, that gave it.
  std::string origin;
  // What relative paths start from.
  std::filesystem::path folder;
  // Files, globs or folders of tables. If there are none, `fields` names one array file each.
  std::vector<std::string> files;
  std::map<std::string, std::vector<std::string>> fields;
  Dialect dialect;
  bool drop_missing = false;
  Partition partition;
  uint64_t seed = 0;
  std::optional<Split> split;
  // The column or field that each client's rows are sorted by, if any.
  std::string key;
  // The column or field that says whose a row is, for differential privacy. If none, each row is a
  // unit.
  std::string unit;
  // If the program binds it to a party, that is its one client.
  std::string party;
  // The most bytes of rows that are held in memory.
  int64_t memory = int64_t{256} << 20;
};

// Whether both name the same tables, or the same array files.
bool HaveSameRows(const Description& a, const Description& b);

// The datasets of a TOML file. Opens no other file.
absl::StatusOr<std::vector<Description>> ReadDescriptions(const std::filesystem::path& path);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_DESCRIPTION_H_

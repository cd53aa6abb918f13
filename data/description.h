#ifndef TRIBUTARY_DATA_DESCRIPTION_H_
#define TRIBUTARY_DATA_DESCRIPTION_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "data/memory/memory_column.h"
#include "data/partition/partition.h"
#include "data/partition/split.h"
#include "tensor/tensor.h"

namespace tributary {

// How a table is written. What is not set is found from the file.
struct Dialect {
  // Whether a stored value may be read as another.
  bool changes_values() const {
    return !missing.empty() || !recode.empty() || !date_formats.empty();
  }

  std::vector<std::string> columns;  // Of a file without a header.
  std::vector<std::string> missing;
  std::optional<char> delimiter;
  std::optional<char> decimal;
  std::string encoding;
  std::optional<int64_t> skip_rows;
  std::string sheet;
  // The keys of the next two name a column, or a field and so its columns. A date format whose key
  // is empty is that of all columns.
  std::map<std::string, std::string> date_formats;
  std::map<std::string, std::map<std::string, std::string>> recode;
  // The columns that a file may lack.
  std::vector<std::string> optional;
};

// A dataset as a caller describes it, without a TOML file.
struct DatasetSource {
  // The keys of a TOML file, as one inline table.
  std::string keys = "{}";
  // Where the caller wrote them, for messages.
  std::string file;
  int line = 1;
  // What relative paths start from.
  std::filesystem::path folder;
  // The rows, unless the keys name files.
  std::shared_ptr<const std::vector<MemoryTable>> tables;
};

// Where a dataset's rows are, and how they become clients.
struct Description {
  // Whether each of `fields` names a file with one array, and not the columns of a table.
  bool has_array_files() const { return files.empty() && tables == nullptr; }
  // Whether a row's client or its part is drawn in a way that depends on the other rows.
  bool is_divided_at_random() const;

  std::string name;
  // The file and line, or the option, that gave it.
  std::string origin;
  // What relative paths start from.
  std::filesystem::path folder;
  // Files, globs or folders of tables. If there are none, `fields` names one array file each.
  std::vector<std::string> files;
  // The client of each of `files`. If this is empty, the files' names give them.
  std::vector<std::string> clients;
  // If this is set, the rows are in these tables and not in files. They are sorted by client.
  std::shared_ptr<const std::vector<MemoryTable>> tables;
  std::map<std::string, std::vector<std::string>> fields;
  // The names in `fields`, in the order in which they were written.
  std::vector<std::string> field_order;
  Dialect dialect;
  bool drop_missing = false;
  Partition partition;
  uint64_t seed = 0;
  std::optional<Split> split;
  // The column or field with the id that the split and an iid partition follow, if any.
  std::string by;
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

absl::StatusOr<Description> ReadDescription(const std::string& name, const DatasetSource& source);

// Refuses held-out rows that every training part of the same rows may overlap.
absl::Status CheckHeldOut(const std::vector<Description>& all);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_DESCRIPTION_H_

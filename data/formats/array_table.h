#ifndef TRIBUTARY_DATA_FORMATS_ARRAY_TABLE_H_
#define TRIBUTARY_DATA_FORMATS_ARRAY_TABLE_H_

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "data/formats/array_file.h"
#include "data/table/table.h"

namespace tributary {

// Arrays with equally many rows, as the columns of a table. Thread-safe.
class ArrayTable {
 public:
  // Opens one array file for each of the `sources` of `requests`.
  static absl::StatusOr<ArrayTable> OfFiles(const std::filesystem::path& folder,
                                            std::span<const Request> requests);
  static absl::StatusOr<ArrayTable> OfNpz(const std::filesystem::path& path,
                                          std::span<const Request> requests);

  // Whether reading scattered rows is quick.
  bool is_row_major() const;

  absl::Status ReadAll(const Reading& reading) const;
  // Reads only `rows`, which are counted from 0.
  absl::Status ReadRows(const Reading& reading, std::span<const int64_t> rows) const;

 private:
  absl::Status Add(const std::string& name, std::unique_ptr<ByteSource> bytes);
  absl::Status Read(const Reading& reading, int64_t count,
                    absl::FunctionRef<int64_t(int64_t)> row) const;

  std::vector<std::string> names_;
  std::vector<ArrayFile> arrays_;
};

// A .npz file's arrays are its columns.
absl::Status ReadNpz(const std::filesystem::path& path, const Reading& reading);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_ARRAY_TABLE_H_

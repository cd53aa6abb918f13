#ifndef TRIBUTARY_DATA_TABLE_TABLE_H_
#define TRIBUTARY_DATA_TABLE_TABLE_H_

#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "data/dataset.h"
#include "data/description.h"
#include "tensor/tensor.h"

// The types that the readers of all formats share: what a reader is asked for, and what it returns.
namespace tributary {

// Asks a reader for one array, which is made from one or more columns.
struct Request {
  enum class Role {
    kField,
    // The strings name each row's client, for a partition. None of them is empty.
    kClient,
    // The strings are equal if the values are, so 1 and 1.0 are one class of a partition, or one
    // unit.
    kLabel,
    // The strings are the texts of a key's cells. A missing cell gives an empty string.
    kKey,
    // The reader returns no values, but a Tally of each column.
    kSurvey,
  };

  Role role = Role::kField;
  Field field;
  // Names of columns, or patterns with `*`.
  std::vector<std::string> sources;
  // The columns that `sources` found in the dataset's first file, which the others must have too.
  std::vector<std::string> settled;
  // How messages name the use of this request, if it is not a field.
  std::string purpose = "the partition";
  // Whether a survey also finds each column's range and levels.
  bool lists_values = false;
};

// Bits that say what a cell holds.
enum Contents : uint16_t {
  kMissing = 1,
  kTruth = 2,
  kInteger = 4,
  kFraction = 8,
  kText = 16,
  kList = 32,
  kNoNumber = 64,  // A word such as NA, which is missing unless the column holds text.
  kTime = 128,
  kString = 256,    // The format stores it as text, whatever it spells.
  kLong = 512,      // An integer that a float64 may not hold.
  kLabelled = 1024  // A number that has a label, so that it may be read as either.
};

// What the cells of one column hold.
struct Tally {
  // A column with more distinct values than this has no `levels`.
  static constexpr size_t kMostLevels = 1000;

  void Add(const Tally& other);
  void AddLevel(std::string_view level, int64_t count);
  bool has_only_labels() const {
    return (contents & (kLabelled | kInteger | kFraction)) == kLabelled;
  }

  int contents = 0;
  int64_t present = 0;
  // The number of cells that are kNoNumber.
  int64_t words = 0;
  // The least and the greatest number of values in a cell that is present.
  int64_t shortest = INT64_MAX;
  int64_t longest = 0;
  // A dtype for the numbers, and the shape of a cell, if the format declares them.
  std::optional<DType> stored;
  std::optional<Dims> shape;
  // Two cells of one file that spell the same number differently, as in "250.1 and 250.10".
  std::string twins;

  // The rest are found only if the request `lists_values`. The range is of numbers and times.
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  std::map<std::string, int64_t, std::less<>> levels;
  bool has_too_many_levels = false;
};

// A column that the name of a folder gives to all rows of the files in it, as `site=north` does.
struct FolderColumn {
  std::string name;
  // It is empty if the value is missing.
  std::string text;
};

// Some rows of one file, in order.
struct Batch {
  // These have one entry for each request.
  Tensors arrays;
  std::vector<std::vector<std::string>> columns;
  // These have an entry for each column of a survey, and none for other requests.
  std::vector<std::vector<Tally>> tallies;
  // Each row's number in its file, counted from 1, for messages.
  std::vector<int64_t> row_numbers;
  // The file's name as a client. Only Source::Scan sets it.
  std::string file;
};

struct Reading {
  const Description& description;
  std::span<const Request> requests;
  // The sink gets at least one batch from each file. Only a file's last batch may be empty.
  std::function<absl::Status(Batch)> sink;
  std::span<const FolderColumn> folder_columns;
};

// Returns the requests of `reading`, without the columns that are optional or that come from the
// names of folders.
std::vector<Request> RequestsOfFile(const Reading& reading);

// Returns the dimensions of an array of `field` whose rows are stored with the dimensions `stored`.
// Rows of another rank are reshaped.
absl::StatusOr<Dims> FitRows(const Field& field, int64_t rows, const Dims& stored);

// Formats a number as the text of a Role::kLabel.
std::string LabelText(double value);
std::string LabelText(float value);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_TABLE_TABLE_H_

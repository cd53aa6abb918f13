#ifndef TRIBUTARY_DATA_TABLE_H_
#define TRIBUTARY_DATA_TABLE_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "data/dataset.h"
#include "tensor/tensor.h"

namespace tributary {

// One array that a reader is asked for.
struct Request {
  enum class Role {
    kField,
    // For a partition: strings that name each row's client. None is empty.
    kClient,
    // For a partition: strings that are equal if the values are, so 1 and 1.0 are one class.
    kLabel,
  };

  Role role = Role::kField;
  Field field;
  // Names of columns, or patterns with `*`.
  std::vector<std::string> sources;
  // The columns that `sources` found in the dataset's first file, which the others must have too.
  std::vector<std::string> settled;
};

// What one file gave for each request.
struct Table {
  std::vector<Tensor> arrays;
  std::vector<std::vector<std::string>> columns;
};

// The dimensions of an array of `field` whose rows are stored with the dimensions `stored`. Rows of
// another rank are reshaped.
absl::StatusOr<Dims> FitRows(const Field& field, int64_t rows, const Dims& stored);

// Requires one or more `parts`, which differ only in their number of rows.
Tensor JoinRows(const std::vector<Tensor>& parts);

Tensor TakeRows(const Tensor& array, std::span<const int64_t> rows);

// The text of a Role::kLabel that is a number.
std::string LabelText(double value);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_TABLE_H_

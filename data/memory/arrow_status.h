#ifndef TRIBUTARY_DATA_MEMORY_ARROW_STATUS_H_
#define TRIBUTARY_DATA_MEMORY_ARROW_STATUS_H_

#include <utility>

#include "absl/status/statusor.h"
#include "arrow/result.h"
#include "base/error.h"

namespace tributary {

inline absl::Status FromArrow(const arrow::Status& status) {
  return status.ok() ? absl::OkStatus() : Refused("Arrow reports: ", status.message());
}

template <typename T>
absl::StatusOr<T> FromArrow(arrow::Result<T> result) {
  if (!result.ok()) return FromArrow(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace tributary

#endif  // TRIBUTARY_DATA_MEMORY_ARROW_STATUS_H_

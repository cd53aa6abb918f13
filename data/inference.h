#ifndef TRIBUTARY_DATA_INFERENCE_H_
#define TRIBUTARY_DATA_INFERENCE_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "data/dataset.h"
#include "data/description.h"

namespace tributary {

struct InferredField : Field {
  // If the field's numbers might be codes, this names two that differ only as text.
  std::string twins;
};

// Returns fields that can hold the dataset's rows: those that its `fields` name, and then each
// other column under its own name. If `floats` is given, it is the dtype of all floating fields.
//
// A field of several columns is floating. So is a column of whole numbers with a gap, unless such
// rows are dropped. Lists of one length are an axis, and other lists are ragged.
absl::StatusOr<std::vector<InferredField>> InferFields(const Description& description,
                                                       std::optional<DType> floats);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_INFERENCE_H_

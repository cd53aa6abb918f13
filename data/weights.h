#ifndef TRIBUTARY_DATA_WEIGHTS_H_
#define TRIBUTARY_DATA_WEIGHTS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "data/dataset.h"
#include "data/description.h"

// A party may hold a model in place of rows.
namespace tributary {

// Whether the dataset is one .onnx or .safetensors file.
bool NamesWeights(const Description& description);

// Each field is the whole tensor of its name, or of the name that `fields` gives it.
absl::StatusOr<Dataset> LoadWeights(const Description& description,
                                    const std::vector<Field>& fields);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_WEIGHTS_H_

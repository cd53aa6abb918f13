#ifndef TRIBUTARY_DATA_FORMATS_SAFETENSORS_H_
#define TRIBUTARY_DATA_FORMATS_SAFETENSORS_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "tensor/tensor.h"

namespace tributary {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

// Encodes `tensors` as a safetensors file, in the order given. The result shares their memory. The
// format has no strings, so a string tensor is kept in the header's metadata. Repeated names are
// refused.
absl::StatusOr<absl::Cord> EncodeSafetensors(const NamedTensors& tensors);

// Decodes a safetensors file, and sorts its tensors by name. Refuses a malformed file, and one with
// a dtype that Tributary lacks.
absl::StatusOr<NamedTensors> DecodeSafetensors(std::string_view file);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_SAFETENSORS_H_

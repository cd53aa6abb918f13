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

// The safetensors file of `tensors`, in the order given. It shares their memory. The format has no
// strings, so a string tensor is kept in the header's metadata. Repeated names are refused.
absl::StatusOr<absl::Cord> EncodeSafetensors(const NamedTensors& tensors);

// The inverse, in the order of the names. Refuses what is no such file, or has other dtypes.
absl::StatusOr<NamedTensors> DecodeSafetensors(std::string_view file);

}  // namespace tributary

#endif  // TRIBUTARY_DATA_FORMATS_SAFETENSORS_H_

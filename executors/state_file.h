#ifndef TRIBUTARY_EXECUTORS_STATE_FILE_H_
#define TRIBUTARY_EXECUTORS_STATE_FILE_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "data/formats/safetensors.h"
#include "executors/value.h"

// The state of a process, or of one client, as a safetensors file. A tensor is named by its path
// through structs and sequences, as in `layers.0.kernel`, or `state` if it is all there is. Parts
// of `type` that are at the clients have no leaves in the value, and nothing in the file.
namespace tributary {

absl::StatusOr<absl::Cord> EncodeState(const Value& state, const ir::Type& type);

// Refuses a file that does not hold exactly a value of `type`, naming the tensor.
absl::StatusOr<Value> DecodeState(std::string_view file, const ir::Type& type);
absl::StatusOr<Value> StateFromTensors(const NamedTensors& tensors, const ir::Type& type);

// The name of a tensor that holds a NaN in `next` and held none in `previous`.
std::optional<std::string> FindNewNan(const Value& previous, const Value& next,
                                      const ir::Type& type);

bool HasNan(const Value& value);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_STATE_FILE_H_

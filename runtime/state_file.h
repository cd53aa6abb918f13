#ifndef TRIBUTARY_RUNTIME_STATE_FILE_H_
#define TRIBUTARY_RUNTIME_STATE_FILE_H_

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "executors/value.h"

namespace tributary {

// The state of a process as a safetensors file. A tensor is named by its path through structs and
// sequences, as in `layers.0.kernel`, or `state` if it is all there is.
absl::StatusOr<absl::Cord> EncodeState(const PlacedValues& state, const ir::Type& type);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_STATE_FILE_H_

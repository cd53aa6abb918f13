#ifndef TRIBUTARY_RUNTIME_JOB_SERVER_STATE_H_
#define TRIBUTARY_RUNTIME_JOB_SERVER_STATE_H_

#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "compiler/program.h"
#include "executors/typed_value.h"

namespace tributary {

// The part of a process's state that the server has. ClientStates has the rest.
class ServerState {
 public:
  // `program` must outlive it.
  explicit ServerState(const Program& program) : program_(program) {}

  // There is one for each leaf of the state's type. Those of the clients' parts are empty.
  const PlacedValues& values() const { return values_; }
  TypedValue typed() const { return values_.empty() ? TypedValue() : TypedValue(type(), values_); }

  void Set(PlacedValues values) { values_ = std::move(values); }
  // Takes the state that a round gave, unless that brings a NaN into a tensor that had none.
  // `nan_source` names who sent the round's first NaN, if anyone did.
  absl::Status Advance(PlacedValues next, std::string_view nan_source);

  // The state as a safetensors file.
  absl::StatusOr<absl::Cord> Encode() const;
  absl::Status Decode(absl::Cord file);

 private:
  const ir::Type& type() const;

  const Program& program_;
  PlacedValues values_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_SERVER_STATE_H_

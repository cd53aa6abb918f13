#include "runtime/job/server_state.h"

#include "base/error.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "executors/state_file.h"

namespace tributary {

const ir::Type& ServerState::type() const {
  return program_.Find(Program::kStep)->parameters()[0].pattern.type();
}

absl::Status ServerState::Advance(PlacedValues next, std::string_view nan_source) {
  if (const auto name = FindNewNan(LeavesAtServer(values_), LeavesAtServer(next), type())) {
    return Failed(
        "the round would put NaN into '", *name, "' of the state, which stays as it was: ",
        nan_source.empty() ? "no client sent a NaN, so it arose at the server, as from a total "
                             "weight of zero or from infinite values"
                           : absl::StrCat("it came from ", nan_source),
        "\nhelp: ", Option("check_numerics"),
        " names the line that computes it. A missing value is a NaN too: trib data counts them, "
        "and drop_missing leaves their rows out");
  }
  values_ = std::move(next);
  return absl::OkStatus();
}

absl::StatusOr<absl::Cord> ServerState::Encode() const {
  return EncodeState(LeavesAtServer(values_), type());
}

absl::Status ServerState::Decode(absl::Cord file) {
  TRIB_ASSIGN_OR_RETURN(const Value leaves, DecodeState(file.Flatten(), type()));
  values_.clear();
  auto next = leaves.begin();
  for (const ir::Type& part : ir::Leaves(type())) {
    const auto count = ir::IsPerClient(part) ? 0 : std::ssize(ir::Leaves(ir::Unplaced(part)));
    values_.push_back({{next, next + count}});
    next += count;
  }
  return absl::OkStatus();
}

}  // namespace tributary
